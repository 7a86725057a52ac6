package applications;

import java.util.Arrays;
import java.util.stream.IntStream;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;

/** Finds a graph's communities by synchronous label propagation, and scores them by modularity. */
final class Communities implements Problem {
    private static final int LINKS = 8;
    private static final int CLUSTER = 64;

    private final int rounds;
    private final int[][] neighbours;
    private final int[] labels;
    private final int[] next;
    private final int[] volume;
    private final double[] modularity = new double[1];

    Communities(boolean large) {
        int vertices = large ? 1 << 19 : 1 << 10;
        rounds = large ? 10 : 4;
        int[] targets = new int[vertices * LINKS];
        int[] degree = new int[vertices];
        for (int e = 0; e < targets.length; e++) {
            int from = e / LINKS;
            boolean local = Hash.below(1, e, 100) < 85;
            targets[e] = local ? from - from % CLUSTER + Hash.below(2, e, CLUSTER) : Hash.below(3, e, vertices);
            degree[from]++;
            degree[targets[e]]++;
        }
        neighbours = new int[vertices][];
        Arrays.setAll(neighbours, v -> new int[degree[v]]);
        for (int e = 0; e < targets.length; e++) {
            int from = e / LINKS;
            neighbours[from][--degree[from]] = targets[e];
            neighbours[targets[e]][--degree[targets[e]]] = from;
        }
        labels = new int[vertices];
        next = new int[vertices];
        volume = new int[vertices];
    }

    /** The commonest label among a vertex's neighbours; the smallest wins a tie. */
    private int commonest(int vertex) {
        int[] around = neighbours[vertex];
        int[] seen = new int[around.length];
        for (int i = 0; i < around.length; i++) {
            seen[i] = labels[around[i]];
        }
        Arrays.sort(seen);
        int best = labels[vertex];
        int longest = 0;
        int run = 0;
        for (int i = 0; i < seen.length; i++) {
            run = (i > 0 && seen[i] == seen[i - 1]) ? run + 1 : 1;
            if (run > longest) {
                longest = run;
                best = seen[i];
            }
        }
        return best;
    }

    private void propagate() {
        Arrays.parallelSetAll(labels, v -> v);
        for (int round = 0; round < rounds; round++) {
            IntStream.range(0, labels.length).parallel().forEach(v -> next[v] = commonest(v));
            System.arraycopy(next, 0, labels, 0, labels.length);
        }
    }

    private void score() {
        Arrays.fill(volume, 0);
        long inside = 0;
        for (@Parallel int v = 0; v < labels.length; v++) {
            volume[labels[v]] += neighbours[v].length;
            for (int w : neighbours[v]) {
                if (labels[w] == labels[v]) {
                    inside++;
                }
            }
        }
        double ends = 2.0 * LINKS * labels.length;
        double expected = Arrays.stream(volume)
                .parallel()
                .mapToDouble(d -> (d / ends) * (d / ends))
                .sum();
        modularity[0] = (double) inside / ends - expected;
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.task("propagate", () -> propagate()).task("score", () -> score());
    }

    @Override
    public void onJvm() {
        propagate();
        score();
    }

    @Override
    public Object[] results() {
        return new Object[] {labels, modularity};
    }

    @Override
    public double tolerance() {
        return 1e-9;
    }
}
