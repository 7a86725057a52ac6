package programs.science;

import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.annotations.Reduce;

/** One particle-in-cell step on a periodic 2D grid: gather the field, push, and scatter the charge (cloud in cell). */
class Pic implements Program {
    static final double DT = 0.1;
    final int n, g;
    final double[] x0, y0, vx0, vy0, x, y, vx, vy, ex, ey, rho;

    Pic(boolean large) {
        n = large ? 8_000_000 : 20_000;
        g = large ? 512 : 32;
        x0 = Data.doubles(1, n, 0, g);
        y0 = Data.doubles(2, n, 0, g);
        vx0 = Data.doubles(3, n, -1, 1);
        vy0 = Data.doubles(4, n, -1, 1);
        ex = Data.doubles(5, g * g, -1, 1);
        ey = Data.doubles(6, g * g, -1, 1);
        x = new double[n];
        y = new double[n];
        vx = new double[n];
        vy = new double[n];
        rho = new double[g * g];
    }

    int node(int i, int j) {
        return i % g * g + j % g;
    }

    double wrap(double p) {
        return p - g * Math.floor(p / g);
    }

    double gather(double[] f, double px, double py) {
        int i = (int) px, j = (int) py;
        double a = px - i, b = py - j;
        return (1 - a) * ((1 - b) * f[node(i, j)] + b * f[node(i, j + 1)])
                + a * ((1 - b) * f[node(i + 1, j)] + b * f[node(i + 1, j + 1)]);
    }

    void push() {
        for (@Parallel int p = 0; p < n; p++) {
            vx[p] = vx0[p] + DT * gather(ex, x0[p], y0[p]);
            vy[p] = vy0[p] + DT * gather(ey, x0[p], y0[p]);
            x[p] = wrap(x0[p] + DT * vx[p]);
            y[p] = wrap(y0[p] + DT * vy[p]);
        }
    }

    void deposit(@Reduce double[] rho) {
        for (@Parallel int p = 0; p < n; p++) {
            int i = (int) x[p], j = (int) y[p];
            double a = x[p] - i, b = y[p] - j;
            rho[node(i, j)] += (1 - a) * (1 - b);
            rho[node(i, j + 1)] += (1 - a) * b;
            rho[node(i + 1, j)] += a * (1 - b);
            rho[node(i + 1, j + 1)] += a * b;
        }
    }

    void step() {
        push();
        Data.clear(rho);
        deposit(rho);
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.task("step", () -> step());
    }

    @Override
    public void onJvm() {
        step();
    }

    @Override
    public Object[] results() {
        return new Object[] {rho, x, y, vx, vy};
    }

    /** The whole deposit again from the device's positions, and sampled pushes. */
    @Override
    public double error() {
        double[] want = new double[g * g];
        deposit(want);
        double worst = Results.difference(want, rho);
        for (int s = 0; s < 1000; s++) {
            int p = Data.sample(s, n);
            worst = Math.max(worst, Math.abs(x[p] - wrap(x0[p] + DT * (vx0[p] + DT * gather(ex, x0[p], y0[p])))));
            worst = Math.max(worst, Math.abs(y[p] - wrap(y0[p] + DT * (vy0[p] + DT * gather(ey, x0[p], y0[p])))));
        }
        return worst;
    }

    @Override
    public double tolerance() {
        return 1e-12;
    }
}
