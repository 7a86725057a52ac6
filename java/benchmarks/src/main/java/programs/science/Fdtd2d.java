package programs.science;

import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;

/** Yee's scheme in 2D on double[][], driven along the top edge. */
final class Fdtd2d implements Program {
    final int nx, ny, steps;
    final double[][] ex0, ey0, hz0, ex, ey, hz;
    final double[] source;

    Fdtd2d(boolean large) {
        nx = large ? 2000 : 50;
        ny = large ? 2600 : 70;
        steps = large ? 100 : 10;
        ex0 = Data.matrix(1, nx, ny, -1, 1);
        ey0 = Data.matrix(2, nx, ny, -1, 1);
        hz0 = Data.matrix(3, nx, ny, -1, 1);
        ex = new double[nx][ny];
        ey = new double[nx][ny];
        hz = new double[nx][ny];
        source = Data.doubles(4, steps, -1, 1);
    }

    static void run(double[][] ex, double[][] ey, double[][] hz, double[] source) {
        int nx = hz.length, ny = hz[0].length;
        for (int t = 0; t < source.length; t++) {
            for (@Parallel int j = 0; j < ny; j++) ey[0][j] = source[t];
            for (@Parallel int i = 1; i < nx; i++) {
                for (@Parallel int j = 0; j < ny; j++) ey[i][j] -= 0.5 * (hz[i][j] - hz[i - 1][j]);
            }
            for (@Parallel int i = 0; i < nx; i++) {
                for (@Parallel int j = 1; j < ny; j++) ex[i][j] -= 0.5 * (hz[i][j] - hz[i][j - 1]);
            }
            for (@Parallel int i = 0; i < nx - 1; i++) {
                for (@Parallel int j = 0; j < ny - 1; j++) {
                    hz[i][j] -= 0.7 * (ex[i][j + 1] - ex[i][j] + ey[i + 1][j] - ey[i][j]);
                }
            }
        }
    }

    void restore() {
        Data.copy(ex0, ex);
        Data.copy(ey0, ey);
        Data.copy(hz0, hz);
    }

    @Override
    public TaskGraph tasks(TaskGraph g) {
        return g.task("copy", () -> restore()).task("run", () -> run(ex, ey, hz, source));
    }

    @Override
    public void onJvm() {
        restore();
        run(ex, ey, hz, source);
    }

    @Override
    public Object[] results() {
        return new Object[] {hz, ex, ey};
    }

    /** Three windows are run on the JVM. A cut edge spoils one more cell at each step; the rest must agree. */
    @Override
    public double error() {
        int margin = steps + 1, w = 2 * margin + 20;
        double worst = 0;
        for (int[] at : new int[][] {{0, 0}, {(nx - w) / 2, (ny - w) / 3}, {nx - w, ny - w}}) {
            double[][] h = window(hz0, at, w);
            run(window(ex0, at, w), window(ey0, at, w), h, source);
            for (int i = at[0] == 0 ? 0 : margin; i < (at[0] + w == nx ? w : w - margin); i++) {
                for (int j = at[1] == 0 ? 0 : margin; j < (at[1] + w == ny ? w : w - margin); j++) {
                    worst = Math.max(worst, Math.abs(h[i][j] - hz[at[0] + i][at[1] + j]));
                }
            }
        }
        return worst;
    }

    static double[][] window(double[][] a, int[] at, int w) {
        double[][] part = new double[w][];
        for (int i = 0; i < w; i++) part[i] = java.util.Arrays.copyOfRange(a[at[0] + i], at[1], at[1] + w);
        return part;
    }
}
