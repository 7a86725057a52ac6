package programs.science;

import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;

/** 2D FFT by the in-place Cooley-Tukey routine that a Java codebase already has, on all rows and then all columns. */
final class Fft2d implements Program {
    final int n;
    final double[] in, out, roots;

    Fft2d(boolean large) {
        n = large ? 4096 : 64;
        in = Data.doubles(1, 2 * n * n, -1, 1);
        out = new double[in.length];
        roots = Complex.roots(n);
    }

    static void fft(double[] a, int offset, int stride, int n, double[] roots) {
        int shift = Integer.numberOfLeadingZeros(n) + 1;
        for (@Parallel int i = 0; i < n; i++) {
            int j = Integer.reverse(i) >>> shift;
            if (i < j) {
                Complex t = Complex.at(a, offset + i * stride);
                Complex.at(a, offset + j * stride).store(a, offset + i * stride);
                t.store(a, offset + j * stride);
            }
        }
        for (int length = 2; length <= n; length *= 2) {
            for (@Parallel int start = 0; start < n; start += length) {
                for (@Parallel int k = 0; k < length / 2; k++) {
                    int p = offset + (start + k) * stride, q = p + length / 2 * stride;
                    Complex u = Complex.at(a, p);
                    Complex v = Complex.at(a, q).times(Complex.at(roots, k * (n / length)));
                    u.plus(v).store(a, p);
                    u.minus(v).store(a, q);
                }
            }
        }
    }

    static void fft2(double[] a, int n, double[] roots) {
        for (@Parallel int row = 0; row < n; row++) fft(a, row * n, 1, n, roots);
        for (@Parallel int column = 0; column < n; column++) fft(a, column, n, n, roots);
    }

    @Override
    public TaskGraph tasks(TaskGraph g) {
        return g.task("copy", () -> Data.copy(in, out)).task("fft", () -> fft2(out, n, roots));
    }

    @Override
    public void onJvm() {
        Data.copy(in, out);
        fft2(out, n, roots);
    }

    @Override
    public Object[] results() {
        return new Object[] {out};
    }

    /** Four coefficients by the definition, and Parseval's theorem for the rest. */
    @Override
    public double error() {
        double worst = java.util.stream.IntStream.range(1, 5)
                .parallel()
                .mapToDouble(s -> {
                    int at = Data.sample(s, n * n), p = at / n, q = at % n;
                    double re = 0, im = 0;
                    for (int i = 0; i < n; i++) {
                        for (int j = 0; j < n; j++) {
                            int w = 2 * ((p * i + q * j) & (n - 1)), e = 2 * (i * n + j);
                            re += in[e] * roots[w] - in[e + 1] * roots[w + 1];
                            im += in[e] * roots[w + 1] + in[e + 1] * roots[w];
                        }
                    }
                    return new Complex(re, im).minus(Complex.at(out, at)).abs() / n;
                })
                .max()
                .orElseThrow();
        double before = 0, after = 0;
        for (int i = 0; i < in.length; i++) {
            before += in[i] * in[i];
            after += out[i] * out[i];
        }
        return Math.max(worst, Math.abs(after / n / n / before - 1));
    }
}
