package programs.science;

import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;

/** Implicit vertical advection-diffusion: one tridiagonal system for each column, by Thomas with scratch arrays. */
final class Vadv implements Program {
    final int columns, levels;
    final double[] wind, field, next; // [column][level]

    Vadv(boolean large) {
        columns = large ? 512 * 512 : 900;
        levels = large ? 128 : 40;
        wind = Data.doubles(1, columns * levels, -0.5, 0.5);
        field = Data.doubles(2, columns * levels, 0, 1);
        next = new double[field.length];
    }

    static void advect(double[] wind, double[] field, double[] next, int columns, int levels) {
        for (@Parallel int c = 0; c < columns; c++) {
            double[] upper = new double[levels], right = new double[levels];
            int base = c * levels;
            upper[0] = (wind[base] - 0.5) / 2.5;
            right[0] = field[base] / 2.5;
            for (int k = 1; k < levels; k++) {
                double lower = -wind[base + k] - 0.5;
                double pivot = 1 / (2.5 - lower * upper[k - 1]);
                upper[k] = (wind[base + k] - 0.5) * pivot;
                right[k] = (field[base + k] - lower * right[k - 1]) * pivot;
            }
            next[base + levels - 1] = right[levels - 1];
            for (int k = levels - 2; k >= 0; k--) next[base + k] = right[k] - upper[k] * next[base + k + 1];
        }
    }

    @Override
    public TaskGraph tasks(TaskGraph g) {
        return g.task("advect", () -> advect(wind, field, next, columns, levels));
    }

    @Override
    public void onJvm() {
        advect(wind, field, next, columns, levels);
    }

    @Override
    public Object[] results() {
        return new Object[] {next};
    }

    @Override
    public double error() {
        double worst = 0;
        for (int i = 0; i < next.length; i++) {
            int k = i % levels;
            double s = 2.5 * next[i] - field[i];
            if (k > 0) s += (-wind[i] - 0.5) * next[i - 1];
            if (k < levels - 1) s += (wind[i] - 0.5) * next[i + 1];
            worst = Math.max(worst, Math.abs(s));
        }
        return worst;
    }
}
