package programs.science;

import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;

/** Forward substitution with many right-hand sides, each of which is independent. */
final class Trsm implements Program {
    final int n, m;
    final double[] l, b, x;

    Trsm(boolean large) {
        n = large ? 2048 : 80;
        m = large ? 2048 : 72;
        l = Data.doubles(1, n * n, -1, 1);
        for (int i = 0; i < n; i++) l[i * n + i] += n;
        b = Data.doubles(2, n * m, -1, 1);
        x = new double[n * m];
    }

    static void solve(double[] l, double[] b, double[] x, int n, int m) {
        for (@Parallel int c = 0; c < m; c++) {
            for (int i = 0; i < n; i++) {
                double s = b[i * m + c];
                for (int k = 0; k < i; k++) s -= l[i * n + k] * x[k * m + c];
                x[i * m + c] = s / l[i * n + i];
            }
        }
    }

    @Override
    public TaskGraph tasks(TaskGraph g) {
        return g.task("solve", () -> solve(l, b, x, n, m));
    }

    @Override
    public void onJvm() {
        solve(l, b, x, n, m);
    }

    @Override
    public Object[] results() {
        return new Object[] {x};
    }

    @Override
    public double error() {
        double worst = 0;
        for (int s = 0; s < 3000; s++) {
            int at = Data.sample(s, n * m), i = at / m, c = at % m;
            double sum = -b[at];
            for (int k = 0; k <= i; k++) sum += l[i * n + k] * x[k * m + c];
            worst = Math.max(worst, Math.abs(sum));
        }
        return worst;
    }
}
