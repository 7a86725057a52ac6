package applications;

import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;

/** Counts the triangles at each vertex of a social network, then its clustering coefficients and the total. */
final class Triangles implements Problem {
    private final Network network;
    private final int[] triangles;
    private final float[] clustering;
    private final long[] total = new long[1];

    Triangles(boolean large) {
        network = Network.random(large ? 250_000 : 300, 16);
        triangles = new int[network.size()];
        clustering = new float[network.size()];
    }

    static int common(Network g, int u, int v) {
        int i = g.start()[u], j = g.start()[v], count = 0;
        while (i < g.start()[u + 1] && j < g.start()[v + 1]) {
            int a = g.neighbours()[i], b = g.neighbours()[j];
            if (a == b) count++;
            if (a <= b) i++;
            if (b <= a) j++;
        }
        return count;
    }

    static void count(Network g, int[] triangles) {
        for (@Parallel int u = 0; u < g.size(); u++) {
            int twice = 0;
            for (int e = g.start()[u]; e < g.start()[u + 1]; e++) twice += common(g, u, g.neighbours()[e]);
            triangles[u] = twice / 2;
        }
    }

    static void summarise(Network g, int[] triangles, float[] clustering, long[] total) {
        for (@Parallel int u = 0; u < g.size(); u++) {
            int d = g.degree(u);
            clustering[u] = d < 2 ? 0 : 2f * triangles[u] / (d * (d - 1));
        }
        long corners = 0;
        for (int t : triangles) corners += t;
        total[0] = corners / 3;
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.task("count", Triangles::count, network, triangles)
                .task("summarise", Triangles::summarise, network, triangles, clustering, total);
    }

    @Override
    public void onJvm() {
        count(network, triangles);
        summarise(network, triangles, clustering, total);
    }

    @Override
    public Object[] results() {
        return new Object[] {triangles, clustering, total};
    }

    @Override
    public double tolerance() {
        return 0;
    }
}
