package programs.science;

import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;

/** All shortest paths by Floyd and Warshall, on a complete graph with int weights. */
final class Floyd implements Program {
    final int n;
    final int[] weight, distance;

    Floyd(boolean large) {
        n = large ? 2048 : 96;
        weight = new int[n * n];
        for (int i = 0; i < weight.length; i++) weight[i] = i / n == i % n ? 0 : 1 + (int) (10000 * Data.uniform(1, i));
        distance = new int[n * n];
    }

    static void paths(int[] d, int n) {
        for (int k = 0; k < n; k++) {
            for (@Parallel int i = 0; i < n; i++) {
                for (@Parallel int j = 0; j < n; j++)
                    d[i * n + j] = Math.min(d[i * n + j], d[i * n + k] + d[k * n + j]);
            }
        }
    }

    @Override
    public TaskGraph tasks(TaskGraph g) {
        return g.task("copy", () -> Data.copy(weight, distance)).task("paths", () -> paths(distance, n));
    }

    @Override
    public void onJvm() {
        Data.copy(weight, distance);
        paths(distance, n);
    }

    @Override
    public Object[] results() {
        return new Object[] {distance};
    }

    /** Dijkstra from twelve sources. */
    @Override
    public double error() {
        int wrong = 0;
        for (int s = 0; s < 12; s++) {
            int from = Data.sample(s, n);
            int[] d = java.util.Arrays.copyOfRange(weight, from * n, from * n + n);
            boolean[] done = new boolean[n];
            for (int round = 0; round < n; round++) {
                int u = -1;
                for (int i = 0; i < n; i++) if (!done[i] && (u < 0 || d[i] < d[u])) u = i;
                done[u] = true;
                for (int i = 0; i < n; i++) d[i] = Math.min(d[i], d[u] + weight[u * n + i]);
            }
            for (int i = 0; i < n; i++) if (d[i] != distance[from * n + i]) wrong++;
        }
        return wrong;
    }
}
