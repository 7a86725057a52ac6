package programs.science;

import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.annotations.Reduce;

/** Conjugate gradients to a relative residual of 1e-8, on a CSR matrix (a shifted 3D Laplacian). */
class Cg implements Program {
    record Csr(int[] rowStart, int[] column, double[] value) {
        void times(double[] x, double[] y) {
            for (@Parallel int i = 0; i < y.length; i++) {
                double sum = 0;
                for (int e = rowStart[i]; e < rowStart[i + 1]; e++) sum += value[e] * x[column[e]];
                y[i] = sum;
            }
        }
    }

    final Csr a;
    final double[] b, x, r, p, q, total = new double[1];
    final int[] iterations = new int[1];

    Cg(boolean large) {
        int m = large ? 100 : 12, n = m * m * m, count = 0;
        int[] rowStart = new int[n + 1], column = new int[7 * n - 6 * m * m];
        double[] value = new double[column.length];
        int[] offsets = {-m * m, -m, -1, 0, 1, m, m * m};
        for (int i = 0; i < n; i++) {
            for (int d : offsets) {
                int c = d == 0 ? 0 : i / Math.abs(d) % m + Integer.signum(d);
                if (c < 0 || c >= m) continue;
                column[count] = i + d;
                value[count++] = d == 0 ? 6.05 : -1;
            }
            rowStart[i + 1] = count;
        }
        a = new Csr(rowStart, column, value);
        b = Data.doubles(1, n, -1, 1);
        x = new double[n];
        r = new double[n];
        p = new double[n];
        q = new double[n];
    }

    static void addProducts(double[] u, double[] v, @Reduce double[] sum) {
        for (@Parallel int i = 0; i < u.length; i++) sum[0] += u[i] * v[i];
    }

    double dot(double[] u, double[] v) {
        total[0] = 0;
        addProducts(u, v, total);
        return total[0];
    }

    void solve() {
        for (@Parallel int i = 0; i < b.length; i++) {
            x[i] = 0;
            r[i] = b[i];
            p[i] = b[i];
        }
        double rho = dot(r, r), goal = 1e-16 * rho;
        int k = 0;
        while (rho > goal && k < 1000) {
            a.times(p, q);
            double alpha = rho / dot(p, q);
            for (@Parallel int i = 0; i < b.length; i++) {
                x[i] += alpha * p[i];
                r[i] -= alpha * q[i];
            }
            double next = dot(r, r), beta = next / rho;
            for (@Parallel int i = 0; i < b.length; i++) p[i] = r[i] + beta * p[i];
            rho = next;
            k++;
        }
        iterations[0] = k;
    }

    @Override
    public TaskGraph tasks(TaskGraph g) {
        return g.task("solve", () -> solve());
    }

    @Override
    public void onJvm() {
        solve();
    }

    @Override
    public Object[] results() {
        return new Object[] {x, iterations};
    }

    @Override
    public double error() {
        double[] y = new double[b.length];
        a.times(x, y);
        double residual = 0, norm = 0;
        for (int i = 0; i < b.length; i++) {
            residual += (y[i] - b[i]) * (y[i] - b[i]);
            norm += b[i] * b[i];
        }
        System.err.println("# cg iterations " + iterations[0]);
        return Math.sqrt(residual / norm);
    }

    @Override
    public double limit() {
        return 2e-8;
    }

    @Override
    public double tolerance() {
        return 1e-9;
    }
}
