package applications;

import java.util.Arrays;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.annotations.Reduce;
import uk.ac.manchester.tornado.api.enums.DataTransferMode;
import uk.ac.manchester.tornado.api.math.TornadoMath;

/** Harmonic centrality and the neighbourhood function of a directed graph, from HyperLogLog counters that spread along links. */
final class HarmonicCentrality implements Problem {
    private static final int REGISTERS = 32, ROUNDS = 8;
    private final int vertices;
    private final int[][] links;
    private final byte[] even, odd;
    private final float[] ball, centrality;
    private final double[] reached = new double[ROUNDS];

    HarmonicCentrality(boolean large) {
        vertices = large ? 500_000 : 1000;
        links = new int[vertices][];
        for (int v = 0; v < vertices; v++) {
            links[v] = new int[1 + 64 / (1 + Hash.below(1, v, 32))];
            for (int k = 0; k < links[v].length; k++) {
                long e = 128L * v + k;
                links[v][k] = k % 4 == 3 ? Hash.below(2, e, vertices) : (v + 1 + Hash.below(2, e, 100)) % vertices;
            }
        }
        even = new byte[vertices * REGISTERS];
        odd = new byte[vertices * REGISTERS];
        ball = new float[vertices];
        centrality = new float[vertices];
    }

    private static float cardinality(byte[] counters, int v) {
        float sum = 0;
        int empty = 0;
        for (int r = 0; r < REGISTERS; r++) {
            int rank = counters[v * REGISTERS + r];
            sum += 1f / (1 << rank);
            if (rank == 0) empty++;
        }
        float raw = 0.697f * REGISTERS * REGISTERS / sum;
        return raw <= 2.5f * REGISTERS && empty > 0 ? REGISTERS * TornadoMath.log((float) REGISTERS / empty) : raw;
    }

    private void spread(byte[] from, byte[] to) {
        for (@Parallel int v = 0; v < vertices; v++) {
            for (@Parallel int r = 0; r < REGISTERS; r++) {
                int rank = from[v * REGISTERS + r];
                for (int w : links[v]) rank = Math.max(rank, from[w * REGISTERS + r]);
                to[v * REGISTERS + r] = (byte) rank;
            }
        }
    }

    private void estimate() {
        byte[] current = even, next = odd;
        Arrays.fill(current, (byte) 0);
        for (@Parallel int v = 0; v < vertices; v++) {
            int rank = 1 + Integer.numberOfTrailingZeros(Hash.below(4, v, 1 << 24) | 1 << 24);
            current[v * REGISTERS + Hash.below(3, v, REGISTERS)] = (byte) rank;
            ball[v] = 1;
            centrality[v] = 0;
        }
        for (int distance = 1; distance <= ROUNDS; distance++) {
            spread(current, next);
            @Reduce double pairs = 0;
            for (@Parallel int v = 0; v < vertices; v++) {
                float size = cardinality(next, v);
                centrality[v] += Math.max(0, size - ball[v]) / distance;
                ball[v] = size;
                pairs += size;
            }
            reached[distance - 1] = pairs;
            byte[] spare = current;
            current = next;
            next = spare;
        }
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.transferToDevice(DataTransferMode.FIRST_EXECUTION, (Object) links)
                .task("estimate", () -> estimate())
                .transferToHost(DataTransferMode.UNDER_DEMAND, centrality, reached);
    }

    @Override
    public void onJvm() {
        estimate();
    }

    @Override
    public Object[] results() {
        return new Object[] {centrality, reached};
    }

    @Override
    public double tolerance() {
        return 1e-5;
    }
}
