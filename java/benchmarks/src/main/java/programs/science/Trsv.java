package programs.science;

import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;

/** Forward substitution with one right-hand side, in its column-sweep form, which has a parallel loop. */
final class Trsv implements Program {
    final int n;
    final double[] l, b, x;

    Trsv(boolean large) {
        n = large ? 8192 : 200;
        l = Data.doubles(1, n * n, -1, 1);
        for (int i = 0; i < n; i++) l[i * n + i] += n;
        b = Data.doubles(2, n, -1, 1);
        x = new double[n];
    }

    static void solve(double[] l, double[] x, int n) {
        for (int j = 0; j < n; j++) {
            x[j] /= l[j * n + j];
            for (@Parallel int i = j + 1; i < n; i++) x[i] -= l[i * n + j] * x[j];
        }
    }

    @Override
    public TaskGraph tasks(TaskGraph g) {
        return g.task("copy", () -> Data.copy(b, x)).task("solve", () -> solve(l, x, n));
    }

    @Override
    public void onJvm() {
        Data.copy(b, x);
        solve(l, x, n);
    }

    @Override
    public Object[] results() {
        return new Object[] {x};
    }

    @Override
    public double error() {
        double worst = 0;
        for (int i = 0; i < n; i++) {
            double s = -b[i];
            for (int j = 0; j <= i; j++) s += l[i * n + j] * x[j];
            worst = Math.max(worst, Math.abs(s));
        }
        return worst;
    }
}
