package applications;

import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.enums.DataTransferMode;
import uk.ac.manchester.tornado.api.math.TornadoMath;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;

/** Frangi's vessel filter on an angiogram: the Hessian's eigenvalues at four scales, and the best response of each pixel. */
final class Vesselness implements Problem {
    private static final int SCALES = 4;
    private final int size;
    private final FloatArray image, across, smooth, response;
    private final float[][] taps = new float[SCALES][];

    private record Hessian(float xx, float xy, float yy) {
        float strength() {
            return TornadoMath.sqrt(xx * xx + 2 * xy * xy + yy * yy);
        }

        float ridge(float contrast) {
            float mean = (xx + yy) / 2, half = (xx - yy) / 2;
            if (mean >= 0) return 0;
            float spread = TornadoMath.sqrt(half * half + xy * xy);
            float blob = (mean + spread) / (mean - spread), s = strength() / contrast;
            return TornadoMath.exp(-2 * blob * blob) * (1 - TornadoMath.exp(-s * s / 2));
        }
    }

    Vesselness(boolean large) {
        size = large ? 2560 : 96;
        image = new FloatArray(size * size);
        across = new FloatArray(size * size);
        smooth = new FloatArray(size * size);
        response = new FloatArray(size * size);
        for (int i = 0; i < size * size; i++) {
            image.set(i, Hash.unit(1, i) / 4 + ((i % size + 2 * (i / size)) % 61 < 6 ? 1 : 0));
        }
        for (int s = 1; s <= SCALES; s++) {
            taps[s - 1] = new float[6 * s + 1];
            for (int k = -3 * s; k <= 3 * s; k++) {
                taps[s - 1][k + 3 * s] = (float) (Math.exp(-0.5 * k * k / (s * s)) / (s * Math.sqrt(2 * Math.PI)));
            }
        }
    }

    private float at(FloatArray pixels, int x, int y) {
        return pixels.get(Math.clamp(y, 0, size - 1) * size + Math.clamp(x, 0, size - 1));
    }

    private void blur(FloatArray from, FloatArray to, float[] weights, int dx, int dy) {
        int radius = weights.length / 2;
        for (@Parallel int y = 0; y < size; y++) {
            for (@Parallel int x = 0; x < size; x++) {
                float sum = 0;
                for (int k = -radius; k <= radius; k++) sum += weights[k + radius] * at(from, x + k * dx, y + k * dy);
                to.set(y * size + x, sum);
            }
        }
    }

    private Hessian hessian(int x, int y) {
        float twice = 2 * at(smooth, x, y);
        return new Hessian(
                at(smooth, x - 1, y) + at(smooth, x + 1, y) - twice,
                (at(smooth, x + 1, y + 1)
                                + at(smooth, x - 1, y - 1)
                                - at(smooth, x + 1, y - 1)
                                - at(smooth, x - 1, y + 1))
                        / 4,
                at(smooth, x, y - 1) + at(smooth, x, y + 1) - twice);
    }

    private void enhance() {
        for (@Parallel int i = 0; i < size * size; i++) response.set(i, 0);
        for (float[] weights : taps) {
            blur(image, across, weights, 1, 0);
            blur(across, smooth, weights, 0, 1);
            float strongest = 0;
            for (@Parallel int y = 0; y < size; y++) {
                for (@Parallel int x = 0; x < size; x++)
                    strongest = Math.max(strongest, hessian(x, y).strength());
            }
            for (@Parallel int y = 0; y < size; y++) {
                for (@Parallel int x = 0; x < size; x++) {
                    response.set(
                            y * size + x,
                            Math.max(response.get(y * size + x), hessian(x, y).ridge(strongest / 2)));
                }
            }
        }
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.transferToDevice(DataTransferMode.FIRST_EXECUTION, image, taps)
                .task("enhance", () -> enhance())
                .transferToHost(DataTransferMode.UNDER_DEMAND, response);
    }

    @Override
    public void onJvm() {
        enhance();
    }

    @Override
    public Object[] results() {
        return new Object[] {response};
    }

    @Override
    public double tolerance() {
        return 1e-4;
    }
}
