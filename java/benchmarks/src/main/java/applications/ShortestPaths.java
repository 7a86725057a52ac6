package applications;

import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;

/** Bellman-Ford on a weighted sparse graph until nothing changes, then the tree of shortest paths. */
final class ShortestPaths implements Problem {
    private static final int FAR = 1_000_000_000;
    private final int[] start, target, weight, distance, next, parent, changed = new int[1];

    ShortestPaths(boolean large) {
        var network = Network.random(large ? 1_000_000 : 2000, 4);
        int n = network.size();
        start = network.start();
        target = network.neighbours();
        weight = new int[target.length];
        for (int u = 0; u < n; u++) {
            for (int e = start[u]; e < start[u + 1]; e++) {
                weight[e] = 1 + Hash.below(4, (long) Math.min(u, target[e]) * n + Math.max(u, target[e]), 100);
            }
        }
        distance = new int[n];
        next = new int[n];
        parent = new int[n];
    }

    void solve(int source) {
        int n = distance.length;
        for (@Parallel int v = 0; v < n; v++) distance[v] = v == source ? 0 : FAR;
        do {
            changed[0] = 0;
            for (@Parallel int v = 0; v < n; v++) {
                int best = distance[v];
                for (int e = start[v]; e < start[v + 1]; e++) best = Math.min(best, distance[target[e]] + weight[e]);
                next[v] = best;
                if (best < distance[v]) changed[0] = 1;
            }
            for (@Parallel int v = 0; v < n; v++) distance[v] = next[v];
        } while (changed[0] != 0);
        for (@Parallel int v = 0; v < n; v++) {
            parent[v] = -1;
            for (int e = start[v]; e < start[v + 1]; e++) {
                if (distance[target[e]] + weight[e] == distance[v]) {
                    parent[v] = target[e];
                    break;
                }
            }
        }
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.task("solve", () -> solve(0));
    }

    @Override
    public void onJvm() {
        solve(0);
    }

    @Override
    public Object[] results() {
        return new Object[] {distance, parent};
    }

    @Override
    public double tolerance() {
        return 0;
    }
}
