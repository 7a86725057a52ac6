package programs.science;

import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;

/** Right-looking LU with partial pivoting, in place on double[][]. */
final class Lu implements Program {
    final int n;
    final double[][] a, lu;
    final int[] pivots;

    Lu(boolean large) {
        n = large ? 2048 : 96;
        a = Data.matrix(1, n, n, -1, 1);
        lu = new double[n][n];
        pivots = new int[n];
    }

    static void factor(double[][] a, int[] pivots) {
        int n = a.length;
        for (int k = 0; k < n; k++) {
            int p = k;
            double best = Math.abs(a[k][k]);
            for (int i = k + 1; i < n; i++) {
                if (Math.abs(a[i][k]) > best) {
                    best = Math.abs(a[i][k]);
                    p = i;
                }
            }
            pivots[k] = p;
            if (p != k) {
                for (@Parallel int j = 0; j < n; j++) {
                    double t = a[k][j];
                    a[k][j] = a[p][j];
                    a[p][j] = t;
                }
            }
            for (@Parallel int i = k + 1; i < n; i++) {
                a[i][k] /= a[k][k];
                for (@Parallel int j = k + 1; j < n; j++) a[i][j] -= a[i][k] * a[k][j];
            }
        }
    }

    @Override
    public TaskGraph tasks(TaskGraph g) {
        return g.task("copy", () -> Data.copy(a, lu)).task("factor", () -> factor(lu, pivots));
    }

    @Override
    public void onJvm() {
        Data.copy(a, lu);
        factor(lu, pivots);
    }

    @Override
    public Object[] results() {
        return new Object[] {lu, pivots};
    }

    /** P A x against L U x; and no multiplier may exceed 1. */
    @Override
    public double error() {
        double[] x = Data.doubles(9, n, -1, 1), ax = new double[n], ux = new double[n];
        for (int i = 0; i < n; i++) {
            for (int j = 0; j < n; j++) ax[i] += a[i][j] * x[j];
            for (int j = i; j < n; j++) ux[i] += lu[i][j] * x[j];
        }
        for (int k = 0; k < n; k++) {
            double t = ax[k];
            ax[k] = ax[pivots[k]];
            ax[pivots[k]] = t;
        }
        double worst = 0;
        for (int i = 0; i < n; i++) {
            double s = ux[i];
            for (int j = 0; j < i; j++) {
                if (Math.abs(lu[i][j]) > 1) return 1;
                s += lu[i][j] * ux[j];
            }
            worst = Math.max(worst, Math.abs(s - ax[i]) / n);
        }
        return worst;
    }
}
