package applications;

import dev.updraft.algorithms.Sort;
import java.util.Arrays;
import java.util.stream.IntStream;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.enums.DataTransferMode;

/** Maps short reads: indexes the genome's 12-mers, verifies the hits of four seeds on both strands, and counts coverage. */
final class ReadMapper implements Problem {
    private static final int K = 12, LENGTH = 100, SEEDS = 4, MOST_ERRORS = 8;
    private final byte[] genome;
    private final byte[][] reads;
    private final int[] kmers, positions, places, depth;

    ReadMapper(boolean large) {
        genome = new byte[large ? 4_000_000 : 20_000];
        reads = new byte[large ? 400_000 : 1000][LENGTH];
        for (int i = 0; i < genome.length; i++) genome[i] = (byte) Hash.below(1, i, 4);
        for (int r = 0; r < reads.length; r++) {
            int origin = Hash.below(2, r, genome.length - LENGTH);
            for (int j = 0; j < LENGTH; j++) {
                int base = r % 2 == 0 ? genome[origin + j] : 3 - genome[origin + LENGTH - 1 - j];
                reads[r][j] = (byte) (Hash.below(3, r * LENGTH + j, 40) == 0 ? base ^ 1 : base);
            }
        }
        kmers = new int[genome.length - K + 1];
        positions = new int[kmers.length];
        places = new int[reads.length];
        depth = new int[genome.length];
    }

    private static int base(byte[] read, int j, boolean reverse) {
        return reverse ? 3 - read[LENGTH - 1 - j] : read[j];
    }

    private int firstAtLeast(int code) {
        int low = 0, high = kmers.length;
        while (low < high) {
            int middle = (low + high) >>> 1;
            if (kmers[middle] < code) low = middle + 1;
            else high = middle;
        }
        return low;
    }

    private int place(byte[] read) {
        int fewest = MOST_ERRORS + 1, best = -1;
        for (int strand = 0; strand < 2; strand++) {
            for (int offset = 0; offset < LENGTH; offset += LENGTH / SEEDS) {
                int code = 0;
                for (int j = 0; j < K; j++) code = code << 2 | base(read, offset + j, strand == 1);
                for (int hit = firstAtLeast(code); hit < kmers.length && kmers[hit] == code; hit++) {
                    int start = positions[hit] - offset;
                    if (start < 0 || start + LENGTH >= genome.length || start == best) continue;
                    int errors = 0;
                    for (int j = 0; j < LENGTH && errors < fewest; j++) {
                        if (genome[start + j] != base(read, j, strand == 1)) errors++;
                    }
                    if (errors < fewest) {
                        fewest = errors;
                        best = start;
                    }
                }
            }
        }
        return best;
    }

    private void map() {
        for (@Parallel int i = 0; i < kmers.length; i++) {
            int code = 0;
            for (int j = 0; j < K; j++) code = code << 2 | genome[i + j];
            kmers[i] = code;
            positions[i] = i;
        }
        Sort.byKey(kmers, positions);
        IntStream.range(0, reads.length).parallel().forEach(r -> places[r] = place(reads[r]));
        Arrays.fill(depth, 0);
        for (int start : places) {
            if (start >= 0) {
                depth[start]++;
                depth[start + LENGTH]--;
            }
        }
        Arrays.parallelPrefix(depth, Integer::sum);
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.transferToDevice(DataTransferMode.FIRST_EXECUTION, genome, reads)
                .task("map", () -> map())
                .transferToHost(DataTransferMode.UNDER_DEMAND, depth, places);
    }

    @Override
    public void onJvm() {
        map();
    }

    @Override
    public Object[] results() {
        return new Object[] {depth, places};
    }

    @Override
    public double tolerance() {
        return 0;
    }
}
