package programs.science;

import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;

/** Lid-driven cavity: explicit momentum steps, each with 50 Jacobi sweeps for the pressure. Many small loops. */
final class Cavity implements Program {
    static final double NU = 0.1;
    final int n, steps, sweeps;
    final double h, dt;
    final double[] u, v, p, un, vn, pn, b;

    Cavity(boolean large) {
        n = large ? 201 : 33;
        steps = large ? 50 : 4;
        sweeps = large ? 50 : 6;
        h = 2.0 / (n - 1);
        dt = 0.1 * h * h / NU;
        u = new double[n * n];
        v = new double[n * n];
        p = new double[n * n];
        un = new double[n * n];
        vn = new double[n * n];
        pn = new double[n * n];
        b = new double[n * n];
    }

    double ddx(double[] f, int c) {
        return (f[c + 1] - f[c - 1]) / (2 * h);
    }

    double ddy(double[] f, int c) {
        return (f[c + n] - f[c - n]) / (2 * h);
    }

    double around(double[] f, int c) {
        return f[c + 1] + f[c - 1] + f[c + n] + f[c - n];
    }

    double transported(double[] f, int c) {
        return f[c]
                - dt / h * (un[c] * (f[c] - f[c - 1]) + vn[c] * (f[c] - f[c - n]))
                + NU * dt / (h * h) * (around(f, c) - 4 * f[c]);
    }

    void pressure() {
        for (@Parallel int i = 1; i < n - 1; i++) {
            for (@Parallel int j = 1; j < n - 1; j++) {
                int c = i * n + j;
                double ux = ddx(u, c), vy = ddy(v, c);
                b[c] = (ux + vy) / dt - ux * ux - 2 * ddy(u, c) * ddx(v, c) - vy * vy;
            }
        }
        for (int s = 0; s < sweeps; s++) {
            System.arraycopy(p, 0, pn, 0, p.length);
            for (@Parallel int i = 1; i < n - 1; i++) {
                for (@Parallel int j = 1; j < n - 1; j++)
                    p[i * n + j] = 0.25 * (around(pn, i * n + j) - h * h * b[i * n + j]);
            }
            for (@Parallel int i = 0; i < n; i++) {
                p[i * n] = p[i * n + 1];
                p[i * n + n - 1] = p[i * n + n - 2];
            }
            for (@Parallel int j = 0; j < n; j++) {
                p[j] = p[n + j];
                p[(n - 1) * n + j] = 0;
            }
        }
    }

    void run() {
        java.util.Arrays.fill(u, 0);
        java.util.Arrays.fill(v, 0);
        java.util.Arrays.fill(p, 0);
        for (@Parallel int j = 0; j < n; j++) u[(n - 1) * n + j] = 1;
        for (int t = 0; t < steps; t++) {
            pressure();
            System.arraycopy(u, 0, un, 0, u.length);
            System.arraycopy(v, 0, vn, 0, v.length);
            for (@Parallel int i = 1; i < n - 1; i++) {
                for (@Parallel int j = 1; j < n - 1; j++) {
                    int c = i * n + j;
                    u[c] = transported(un, c) - dt * ddx(p, c);
                    v[c] = transported(vn, c) - dt * ddy(p, c);
                }
            }
        }
    }

    @Override
    public TaskGraph tasks(TaskGraph g) {
        return g.task("run", () -> run());
    }

    @Override
    public void onJvm() {
        run();
    }

    @Override
    public Object[] results() {
        return new Object[] {u, v, p};
    }

    /** The whole run takes the JVM a fraction of a second. */
    @Override
    public double error() {
        Cavity twin = new Cavity(n > 100);
        twin.run();
        return Results.difference(results(), twin.results());
    }
}
