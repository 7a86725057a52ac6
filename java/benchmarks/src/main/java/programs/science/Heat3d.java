package programs.science;

import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;

/** 200 explicit steps of the heat equation in a cube of floats whose faces keep their temperature. */
final class Heat3d implements Program {
    final int n, steps;
    final float[] start, a, b;

    Heat3d(boolean large) {
        n = large ? 384 : 24;
        steps = large ? 200 : 8;
        start = Data.floats(1, n * n * n, 0, 1);
        a = new float[start.length];
        b = new float[start.length];
    }

    static void step(float[] from, float[] to, int n) {
        for (@Parallel int z = 1; z < n - 1; z++) {
            for (@Parallel int y = 1; y < n - 1; y++) {
                for (@Parallel int x = 1; x < n - 1; x++) {
                    int c = (z * n + y) * n + x;
                    float around =
                            from[c - 1] + from[c + 1] + from[c - n] + from[c + n] + from[c - n * n] + from[c + n * n];
                    to[c] = 0.25f * from[c] + 0.125f * around;
                }
            }
        }
    }

    void restore() {
        Data.copy(start, a);
        Data.copy(start, b);
    }

    void run() {
        for (int t = 0; t < steps; t += 2) {
            step(a, b, n);
            step(b, a, n);
        }
    }

    @Override
    public TaskGraph tasks(TaskGraph g) {
        return g.task("copy", () -> restore()).task("run", () -> run());
    }

    @Override
    public void onJvm() {
        restore();
        run();
    }

    @Override
    public Object[] results() {
        return new Object[] {a, b};
    }

    /** The last step is repeated on the JVM, and the middle of the cube has evened out. */
    @Override
    public double error() {
        float[] again = start.clone();
        step(b, again, n);
        boolean isEven = Math.abs(a[(n * n + n + 1) * (n / 2)] - 0.5) < 0.4 / Math.sqrt(steps);
        return isEven ? Results.difference(again, a) : 1;
    }
}
