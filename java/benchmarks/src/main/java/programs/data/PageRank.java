package programs.data;

import programs.Job;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;

/** Twenty pulling iterations of PageRank, in floats. */
final class PageRank {
    static float pull(Graph graph, float[] share, int v) {
        float sum = 0;
        for (int e = graph.offsets()[v]; e < graph.offsets()[v + 1]; e++) {
            sum += share[graph.neighbours()[e]];
        }
        return 0.15f + 0.85f * sum;
    }

    static void rank(Graph graph, int iterations, float[] rank, float[] share) {
        for (@Parallel int v = 0; v < rank.length; v++) {
            rank[v] = 1;
        }
        for (int iteration = 0; iteration < iterations; iteration++) {
            for (@Parallel int v = 0; v < rank.length; v++) {
                share[v] = rank[v] / Math.max(1, graph.degree(v));
            }
            for (@Parallel int v = 0; v < rank.length; v++) {
                rank[v] = pull(graph, share, v);
            }
        }
    }

    static Job job(boolean large) {
        Graph graph = Graph.rmat(large);
        int n = graph.vertices(), iterations = 20;
        float[] rank = new float[n], share = new float[n];
        return new Job(
                new TaskGraph("pagerank").task("rank", () -> rank(graph, iterations, rank, share)),
                () -> {
                    float[] expected = new float[n], shares = new float[n];
                    Gen.each(n, v -> expected[v] = 1);
                    for (int iteration = 0; iteration < iterations; iteration++) {
                        Gen.each(n, v -> shares[v] = expected[v] / Math.max(1, graph.degree(v)));
                        Gen.each(n, v -> expected[v] = pull(graph, shares, v));
                    }
                    Gen.digest(rank[0]);
                    return Gen.close(rank, 0, expected, 1e-3);
                },
                rank);
    }
}
