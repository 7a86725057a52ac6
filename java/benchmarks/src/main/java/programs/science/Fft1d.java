package programs.science;

import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;

/** Batched radix-2 Stockham FFT, complex double, with a table of twiddles and two buffers that swap. */
final class Fft1d implements Program {
    final int n, batch;
    final double[] in, out, work, roots;

    Fft1d(boolean large) {
        n = large ? 4096 : 256;
        batch = large ? 6000 : 30;
        in = Data.doubles(1, 2 * n * batch, -1, 1);
        out = new double[in.length];
        work = new double[in.length];
        roots = Complex.roots(n);
    }

    static void stage(double[] x, double[] y, double[] roots, int n, int batch, int span) {
        for (@Parallel int b = 0; b < batch; b++) {
            for (@Parallel int j = 0; j < n / 2; j++) {
                int k = j % span;
                Complex u = Complex.at(x, b * n + j);
                Complex v = Complex.at(x, b * n + j + n / 2).times(Complex.at(roots, k * (n / (2 * span))));
                int to = b * n + 2 * (j - k) + k;
                u.plus(v).store(y, to);
                u.minus(v).store(y, to + span);
            }
        }
    }

    /** log2(n) is even, so the answer ends in x. */
    static void fft(double[] x, double[] y, double[] roots, int n, int batch) {
        for (int span = 1; span < n; span *= 2) {
            stage(x, y, roots, n, batch, span);
            double[] t = x;
            x = y;
            y = t;
        }
    }

    @Override
    public TaskGraph tasks(TaskGraph g) {
        return g.task("copy", () -> Data.copy(in, out)).task("fft", () -> fft(out, work, roots, n, batch));
    }

    @Override
    public void onJvm() {
        Data.copy(in, out);
        fft(out, work, roots, n, batch);
    }

    @Override
    public Object[] results() {
        return new Object[] {out};
    }

    @Override
    public double error() {
        double worst = 0;
        for (int s = 0; s < 500; s++) {
            int at = Data.sample(s, n * batch), b = at / n, k = at % n;
            Complex sum = new Complex(0, 0);
            for (int t = 0; t < n; t++) sum = sum.plus(Complex.at(in, b * n + t).times(Complex.at(roots, k * t % n)));
            worst = Math.max(worst, sum.minus(Complex.at(out, at)).abs());
        }
        return worst;
    }
}
