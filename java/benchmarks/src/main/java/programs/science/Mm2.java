package programs.science;

import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;

/** out = alpha A B C + beta D on double[][], in the i-k-j order that every Java matrix class uses for the cache. */
class Mm2 implements Program {
    final double[][] a, b, c, d, ab, out;

    Mm2(boolean large) {
        int ni = large ? 1600 : 48, nj = large ? 1800 : 54, nk = large ? 2200 : 66, nl = large ? 2400 : 72;
        a = Data.matrix(1, ni, nk, -1, 1);
        b = Data.matrix(2, nk, nj, -1, 1);
        c = Data.matrix(3, nj, nl, -1, 1);
        d = Data.matrix(4, ni, nl, -1, 1);
        ab = new double[ni][nj];
        out = new double[ni][nl];
    }

    /** z = alpha x y + beta w */
    void gemm(double alpha, double[][] x, double[][] y, double beta, double[][] w, double[][] z) {
        for (@Parallel int i = 0; i < x.length; i++) {
            double[] row = z[i];
            for (@Parallel int j = 0; j < row.length; j++) row[j] = w == null ? 0 : beta * w[i][j];
            for (int k = 0; k < y.length; k++) {
                double factor = alpha * x[i][k];
                for (@Parallel int j = 0; j < row.length; j++) row[j] += factor * y[k][j];
            }
        }
    }

    void run() {
        gemm(1.5, a, b, 0, null, ab);
        gemm(1, ab, c, 1.2, d, out);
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
        return new Object[] {out};
    }

    static double[] times(double[][] m, double[] x) {
        double[] y = new double[m.length];
        for (int i = 0; i < y.length; i++) for (int j = 0; j < x.length; j++) y[i] += m[i][j] * x[j];
        return y;
    }

    /** Freivalds' test. */
    @Override
    public double error() {
        double[] x = Data.doubles(9, d[0].length, -1, 1), want = times(a, times(b, times(c, x))), dx = times(d, x);
        for (int i = 0; i < want.length; i++) want[i] = 1.5 * want[i] + 1.2 * dx[i];
        return Results.difference(want, times(out, x));
    }
}
