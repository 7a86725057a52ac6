package applications;

import java.util.Arrays;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.enums.DataTransferMode;

/** Assigns reads to species or genera by exact k-mers, and shares each genus's reads among its species. */
final class TaxonProfile implements Problem {
    private static final int K = 21, READ = 100, SPECIES = 64, PER_GENUS = 4;
    private static final int UNKNOWN = SPECIES + SPECIES / PER_GENUS;
    private static final long MASK = (1L << 2 * K) - 1;

    private final byte[][] reads;
    private final long[] kmers;
    private final int[] owners, assigned, counts = new int[UNKNOWN + 1];
    private final double[] abundance = new double[SPECIES];

    TaxonProfile(boolean large) {
        int length = large ? 16_384 : 256, windows = length - K + 1;
        long[] tagged = new long[SPECIES * windows];
        for (int s = 0; s < SPECIES; s++) {
            long kmer = 0;
            for (int i = 0; i < length; i++) {
                kmer = (kmer << 2 | base(s, i)) & MASK;
                if (i >= K - 1) tagged[s * windows + i - K + 1] = kmer << 8 | s;
            }
        }
        Arrays.sort(tagged);
        kmers = Arrays.stream(tagged).map(t -> t >> 8).distinct().toArray();
        owners = new int[kmers.length];
        for (int i = 0, k = 0; k < kmers.length; k++) {
            int first = (int) (tagged[i] & 255), last = first;
            while (i < tagged.length && tagged[i] >> 8 == kmers[k]) last = (int) (tagged[i++] & 255);
            owners[k] = first == last ? first : first / PER_GENUS == last / PER_GENUS ? genus(first) : UNKNOWN;
        }
        reads = new byte[large ? 150_000 : 500][READ];
        assigned = new int[reads.length];
        for (int r = 0; r < reads.length; r++) {
            int species = Hash.below(4, r, SPECIES) * Hash.below(5, r, SPECIES + 1) / SPECIES;
            int start = Hash.below(6, r, length - READ);
            for (int i = 0; i < READ; i++) {
                reads[r][i] = (byte) (base(species, start + i) ^ (Hash.below(7, r * READ + i, 100) == 0 ? 1 : 0));
            }
        }
    }

    private static int base(int species, int i) {
        int own = species * 65_536 + i;
        return Hash.below(1, own, 64) == 0 ? Hash.below(2, own, 4) : Hash.below(3, species / PER_GENUS * 65_536 + i, 4);
    }

    private static int genus(int species) {
        return SPECIES + species / PER_GENUS;
    }

    /** The species with most hits on its path from the root, or its genus if a sibling does as well. */
    private int classify(byte[] read) {
        int[] hits = new int[UNKNOWN + 1];
        long kmer = 0;
        for (int i = 0; i < read.length; i++) {
            kmer = (kmer << 2 | read[i]) & MASK;
            if (i < K - 1) continue;
            int at = Arrays.binarySearch(kmers, kmer);
            if (at >= 0) hits[owners[at]]++;
        }
        int best = 0, taxon = UNKNOWN;
        for (int s = 0; s < SPECIES; s++) {
            int score = hits[s] + hits[genus(s)];
            if (score > best) {
                best = score;
                taxon = s;
            } else if (score == best && taxon < SPECIES && genus(taxon) == genus(s)) {
                taxon = genus(s);
            }
        }
        return best >= 8 ? taxon : UNKNOWN;
    }

    private void profile() {
        Arrays.parallelSetAll(assigned, r -> classify(reads[r]));
        Arrays.fill(counts, 0);
        for (int taxon : assigned) counts[taxon]++;
        for (@Parallel int s = 0; s < SPECIES; s++) {
            int first = s - s % PER_GENUS,
                    siblings = Arrays.stream(counts, first, first + PER_GENUS).sum();
            abundance[s] = counts[s] + (double) counts[genus(s)] * counts[s] / Math.max(1, siblings);
        }
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.transferToDevice(DataTransferMode.FIRST_EXECUTION, reads, kmers, owners)
                .task("profile", () -> profile())
                .transferToHost(DataTransferMode.UNDER_DEMAND, abundance, assigned);
    }

    @Override
    public void onJvm() {
        profile();
    }

    @Override
    public Object[] results() {
        return new Object[] {abundance, assigned};
    }

    @Override
    public double tolerance() {
        return 0;
    }
}
