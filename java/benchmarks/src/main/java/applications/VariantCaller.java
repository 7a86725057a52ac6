package applications;

import java.util.Arrays;
import java.util.stream.IntStream;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;

/** Calls single-base variants from aligned reads: trimming, filtering, a pile-up and diploid genotypes. */
final class VariantCaller implements Problem {
    private static final int LENGTH = 100;
    private static final int MIN_QUALITY = 15;
    private static final int MAX_MISMATCHES = 4;
    private static final int HETEROZYGOUS_COST = 3;
    private static final int VARIANT_COST = 30;
    private static final int MIN_CONFIDENCE = 20;

    private record Read(int start, byte[] bases, byte[] qualities) {
        int trimmedLength() {
            int length = bases.length;
            while (length > 0 && qualities[length - 1] < MIN_QUALITY) {
                length--;
            }
            return length;
        }

        int mismatches(byte[] reference, int length) {
            int count = 0;
            for (int i = 0; i < length; i++) {
                if (bases[i] != reference[start + i]) {
                    count++;
                }
            }
            return count;
        }
    }

    private final byte[] reference;
    private final Read[] reads;
    private final int[] depth;
    private final int[] weight;
    private final int[] confidence;
    private final byte[] genotypes;
    private final int[] variants;
    private final int[] variantCount = new int[1];

    VariantCaller(boolean large) {
        int sites = large ? 4_000_000 : 10_000;
        reference = new byte[sites];
        for (int i = 0; i < sites; i++) {
            reference[i] = (byte) Hash.below(1, i, 4);
        }
        reads = new Read[sites / 5];
        int[] starts = IntStream.range(0, reads.length)
                .map(r -> Hash.below(2, r, sites - LENGTH))
                .sorted()
                .toArray();
        for (int r = 0; r < reads.length; r++) {
            byte[] bases = new byte[LENGTH];
            byte[] qualities = new byte[LENGTH];
            for (int i = 0; i < LENGTH; i++) {
                int site = starts[r] + i;
                int mutation = Hash.below(3, site, 1000) <= r % 2 ? 1 : 0;
                int draw = Hash.below(4, r * LENGTH + i, 3000);
                int error = draw < 30 ? 2 : 0;
                bases[i] = (byte) ((reference[site] + mutation + error) % 4);
                qualities[i] = (byte) (40 - i / 10 - draw % 30);
            }
            reads[r] = new Read(starts[r], bases, qualities);
        }
        depth = new int[4 * sites];
        weight = new int[4 * sites];
        confidence = new int[sites];
        genotypes = new byte[sites];
        variants = new int[sites];
    }

    private void pileUp() {
        Arrays.fill(depth, 0);
        Arrays.fill(weight, 0);
        for (@Parallel int r = 0; r < reads.length; r++) {
            Read read = reads[r];
            int length = read.trimmedLength();
            if (read.mismatches(reference, length) > MAX_MISMATCHES) {
                continue;
            }
            for (int i = 0; i < length; i++) {
                int quality = read.qualities()[i];
                if (quality >= MIN_QUALITY) {
                    int slot = 4 * (read.start() + i) + read.bases()[i];
                    depth[slot]++;
                    weight[slot] += quality;
                }
            }
        }
    }

    private int cost(int site, int a, int b) {
        int total = (a == reference[site] && b == reference[site]) ? 0 : VARIANT_COST;
        for (int base = 0; base < 4; base++) {
            if (base != a && base != b) {
                total += weight[4 * site + base];
            } else if (a != b) {
                total += HETEROZYGOUS_COST * depth[4 * site + base];
            }
        }
        return total;
    }

    private void call() {
        for (@Parallel int site = 0; site < reference.length; site++) {
            int best = Integer.MAX_VALUE;
            int runnerUp = Integer.MAX_VALUE;
            int genotype = 0;
            for (int a = 0; a < 4; a++) {
                for (int b = a; b < 4; b++) {
                    int cost = cost(site, a, b);
                    if (cost < best) {
                        runnerUp = best;
                        best = cost;
                        genotype = 4 * a + b;
                    } else if (cost < runnerUp) {
                        runnerUp = cost;
                    }
                }
            }
            genotypes[site] = (byte) genotype;
            confidence[site] = runnerUp - best;
        }
        int count = 0;
        for (int site = 0; site < reference.length; site++) {
            if (genotypes[site] != 5 * reference[site] && confidence[site] >= MIN_CONFIDENCE) {
                variants[count++] = site;
            }
        }
        variantCount[0] = count;
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.task("pileUp", () -> pileUp()).task("call", () -> call());
    }

    @Override
    public void onJvm() {
        pileUp();
        call();
    }

    @Override
    public Object[] results() {
        return new Object[] {confidence, genotypes, variants, variantCount};
    }

    @Override
    public double tolerance() {
        return 0;
    }
}
