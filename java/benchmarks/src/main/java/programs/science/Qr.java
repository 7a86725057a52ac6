package programs.science;

import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;

/** QR by modified Gram-Schmidt on a tall row-major matrix. */
final class Qr implements Program {
    final int m, n;
    final double[] a, q, r;

    Qr(boolean large) {
        m = large ? 4096 : 150;
        n = large ? 512 : 40;
        a = Data.doubles(1, m * n, -1, 1);
        q = new double[m * n];
        r = new double[n * n];
    }

    static double columnDot(double[] q, int m, int n, int c, int d) {
        double sum = 0;
        for (int i = 0; i < m; i++) sum += q[i * n + c] * q[i * n + d];
        return sum;
    }

    static void factor(double[] q, double[] r, int m, int n) {
        for (int k = 0; k < n; k++) {
            double norm = Math.sqrt(columnDot(q, m, n, k, k));
            r[k * n + k] = norm;
            for (@Parallel int i = 0; i < m; i++) q[i * n + k] /= norm;
            for (@Parallel int j = k + 1; j < n; j++) {
                double projection = columnDot(q, m, n, k, j);
                r[k * n + j] = projection;
                for (@Parallel int i = 0; i < m; i++) q[i * n + j] -= projection * q[i * n + k];
            }
        }
    }

    @Override
    public TaskGraph tasks(TaskGraph g) {
        return g.task("copy", () -> Data.copy(a, q)).task("factor", () -> factor(q, r, m, n));
    }

    @Override
    public void onJvm() {
        Data.copy(a, q);
        factor(q, r, m, n);
    }

    @Override
    public Object[] results() {
        return new Object[] {r, q};
    }

    @Override
    public double error() {
        double worst = 0;
        for (int s = 0; s < 1000; s++) {
            int at = Data.sample(s, m * n), i = at / n, j = at % n, other = s % n;
            double sum = -a[at];
            for (int k = 0; k <= j; k++) sum += q[i * n + k] * r[k * n + j];
            worst = Math.max(
                    worst, Math.max(Math.abs(sum), Math.abs(columnDot(q, m, n, j, other) - (j == other ? 1 : 0))));
        }
        return worst;
    }
}
