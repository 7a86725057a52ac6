package programs.science;

import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.annotations.Reduce;

/** Speckle-reducing anisotropic diffusion in float. Each step takes the image's statistics in double. */
final class Srad implements Program {
    final int n, steps;
    final float[] start, image, next, c;
    final double[] sums = new double[2];

    Srad(boolean large) {
        n = large ? 2048 : 64;
        steps = large ? 50 : 4;
        start = Data.floats(1, n * n, 1, 2.7);
        image = new float[n * n];
        next = new float[n * n];
        c = new float[n * n];
    }

    static void moments(float[] image, @Reduce double[] sums) {
        for (@Parallel int i = 0; i < image.length; i++) {
            sums[0] += image[i];
            sums[1] += (double) image[i] * image[i];
        }
    }

    float at(float[] f, int i, int j) {
        return f[Math.clamp(i, 0, n - 1) * n + Math.clamp(j, 0, n - 1)];
    }

    float coefficient(float[] f, int i, int j, float q0) {
        float x = at(f, i, j);
        float north = at(f, i - 1, j) - x,
                south = at(f, i + 1, j) - x,
                west = at(f, i, j - 1) - x,
                east = at(f, i, j + 1) - x;
        float gradient = (north * north + south * south + west * west + east * east) / (x * x);
        float laplacian = (north + south + west + east) / x, scale = 1 + 0.25f * laplacian;
        float q = (0.5f * gradient - 0.0625f * laplacian * laplacian) / (scale * scale);
        return Math.clamp(1 / (1 + (q - q0) / (q0 * (1 + q0))), 0f, 1f);
    }

    void step(float[] from, float[] to) {
        sums[0] = 0;
        sums[1] = 0;
        moments(from, sums);
        double mean = sums[0] / from.length;
        float q0 = (float) ((sums[1] / from.length - mean * mean) / (mean * mean));
        for (@Parallel int i = 0; i < n; i++) {
            for (@Parallel int j = 0; j < n; j++) c[i * n + j] = coefficient(from, i, j, q0);
        }
        for (@Parallel int i = 0; i < n; i++) {
            for (@Parallel int j = 0; j < n; j++) {
                float x = at(from, i, j);
                float flow = at(c, i, j) * (at(from, i - 1, j) - x + (at(from, i, j - 1) - x))
                        + at(c, i + 1, j) * (at(from, i + 1, j) - x)
                        + at(c, i, j + 1) * (at(from, i, j + 1) - x);
                to[i * n + j] = x + 0.125f * flow;
            }
        }
    }

    void run() {
        for (int t = 0; t < steps; t += 2) {
            step(image, next);
            step(next, image);
        }
    }

    @Override
    public TaskGraph tasks(TaskGraph g) {
        return g.task("copy", () -> Data.copy(start, image)).task("run", () -> run());
    }

    @Override
    public void onJvm() {
        Data.copy(start, image);
        run();
    }

    @Override
    public Object[] results() {
        return new Object[] {image, next};
    }

    /** The last step is repeated on the JVM from the one before it. The mean is conserved, and the variance falls. */
    @Override
    public double error() {
        float[] again = new float[n * n];
        step(next, again);
        double[] before = new double[2], after = new double[2];
        moments(start, before);
        moments(image, after);
        if (!(after[1] < 0.99 * before[1])) return 1;
        return Math.max(Math.abs(after[0] / before[0] - 1), Results.difference(again, image));
    }

    @Override
    public double limit() {
        return 1e-5;
    }

    @Override
    public double tolerance() {
        return 1e-6;
    }
}
