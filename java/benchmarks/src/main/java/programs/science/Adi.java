package programs.science;

import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;

/** Peaceman-Rachford ADI for the heat equation, with zero edges: column solves, then row solves. */
final class Adi implements Program {
    static final double R = 40;
    final int n, steps;
    final double[] start, u, v, p, q;

    Adi(boolean large) {
        n = large ? 2048 : 64;
        steps = large ? 5 : 3;
        start = new Modes(n).field(1, 1);
        u = new double[n * n];
        v = new double[n * n];
        p = new double[n * n];
        q = new double[n * n];
    }

    /** Implicit along lines whose points are `along` apart, explicit across them. */
    static void sweep(double[] from, double[] to, double[] p, double[] q, int n, int along, int across) {
        for (@Parallel int line = 1; line < n - 1; line++) {
            int first = line * across;
            p[first] = 0;
            q[first] = 0;
            for (int k = 1; k < n - 1; k++) {
                int at = first + k * along;
                double right = R * from[at - across] + (1 - 2 * R) * from[at] + R * from[at + across];
                double pivot = 1 / (1 + 2 * R - R * p[at - along]);
                p[at] = R * pivot;
                q[at] = (right + R * q[at - along]) * pivot;
            }
            for (int k = n - 2; k >= 1; k--) {
                int at = first + k * along;
                to[at] = p[at] * to[at + along] + q[at];
            }
        }
    }

    void run() {
        for (int t = 0; t < steps; t++) {
            sweep(u, v, p, q, n, n, 1);
            sweep(v, u, p, q, n, 1, n);
        }
    }

    @Override
    public TaskGraph tasks(TaskGraph g) {
        return g.task("copy", () -> Data.copy(start, u)).task("run", () -> run());
    }

    @Override
    public void onJvm() {
        Data.copy(start, u);
        run();
    }

    @Override
    public Object[] results() {
        return new Object[] {u};
    }

    @Override
    public double error() {
        return new Modes(n).error(u, (x, y) -> {
            double a = 2 * R * (1 - Math.cos(x)), b = 2 * R * (1 - Math.cos(y));
            return Math.pow((1 - a) * (1 - b) / ((1 + a) * (1 + b)), steps);
        });
    }
}
