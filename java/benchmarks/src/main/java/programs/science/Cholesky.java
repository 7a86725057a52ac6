package programs.science;

import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;

/** Cholesky-Crout, column by column, on double[][]. */
final class Cholesky implements Program {
    final int n;
    final double[][] a, l;

    Cholesky(boolean large) {
        n = large ? 2048 : 96;
        a = Data.matrix(1, n, n, -1, 1);
        for (int i = 0; i < n; i++) {
            for (int j = 0; j < i; j++) a[j][i] = a[i][j];
            a[i][i] += n;
        }
        l = new double[n][n];
    }

    static void factor(double[][] a, double[][] l) {
        int n = a.length;
        for (int j = 0; j < n; j++) {
            double d = a[j][j];
            for (int k = 0; k < j; k++) d -= l[j][k] * l[j][k];
            if (d <= 0) throw new ArithmeticException("not positive definite at column " + j);
            l[j][j] = Math.sqrt(d);
            for (@Parallel int i = j + 1; i < n; i++) {
                double s = a[i][j];
                for (int k = 0; k < j; k++) s -= l[i][k] * l[j][k];
                l[i][j] = s / l[j][j];
            }
        }
    }

    @Override
    public TaskGraph tasks(TaskGraph g) {
        return g.task("factor", () -> factor(a, l));
    }

    @Override
    public void onJvm() {
        factor(a, l);
    }

    @Override
    public Object[] results() {
        return new Object[] {l};
    }

    @Override
    public double error() {
        double[] x = Data.doubles(9, n, -1, 1), y = new double[n];
        for (int i = 0; i < n; i++) for (int j = 0; j <= i; j++) y[j] += l[i][j] * x[i];
        double worst = 0;
        for (int i = 0; i < n; i++) {
            double s = 0;
            for (int j = 0; j < n; j++) s += l[i][j] * y[j] - a[i][j] * x[j];
            worst = Math.max(worst, Math.abs(s) / n);
        }
        return worst;
    }
}
