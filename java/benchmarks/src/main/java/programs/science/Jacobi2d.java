package programs.science;

import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;

/** 1000 steps of the five-point average, with two buffers that swap. */
final class Jacobi2d implements Program {
    final int n, steps;
    final double[] start, a, b;

    Jacobi2d(boolean large) {
        n = large ? 1024 : 64;
        steps = large ? 1000 : 20;
        start = new Modes(n).field(1, 1);
        a = new double[n * n];
        b = new double[n * n];
    }

    static void relax(double[] from, double[] to, int n, int steps) {
        for (int t = 0; t < steps; t++) {
            for (@Parallel int i = 1; i < n - 1; i++) {
                for (@Parallel int j = 1; j < n - 1; j++) {
                    int c = i * n + j;
                    to[c] = 0.2 * (from[c] + from[c - 1] + from[c + 1] + from[c - n] + from[c + n]);
                }
            }
            double[] swap = from;
            from = to;
            to = swap;
        }
    }

    @Override
    public TaskGraph tasks(TaskGraph g) {
        return g.task("copy", () -> Data.copy(start, a)).task("relax", () -> relax(a, b, n, steps));
    }

    @Override
    public void onJvm() {
        Data.copy(start, a);
        relax(a, b, n, steps);
    }

    @Override
    public Object[] results() {
        return new Object[] {a};
    }

    @Override
    public double error() {
        return new Modes(n).error(a, (x, y) -> Math.pow(0.2 * (1 + 2 * Math.cos(x) + 2 * Math.cos(y)), steps));
    }
}
