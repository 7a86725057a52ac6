package applications;

import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.math.TornadoMath;

/** CT slices in Hounsfield units from photon counts, by filtered back-projection of parallel beams. */
final class Tomography implements Problem {
    private static final float INCIDENT = 10_000;

    private final int slices;
    private final int views;
    private final int detectors;
    private final int size;
    private final float water;
    private final float[][][] counts;
    private final float[][][] sinogram;
    private final float[][][] filtered;
    private final float[] ramp;
    private final float[] cos;
    private final float[] sin;
    private final float[][] volume;

    Tomography(boolean large) {
        slices = large ? 4 : 2;
        views = large ? 480 : 48;
        detectors = large ? 736 : 96;
        size = large ? 512 : 64;
        water = 4f / (float) size;
        counts = new float[slices][views][detectors];
        cos = new float[views];
        sin = new float[views];
        for (int v = 0; v < views; v++) {
            double angle = Math.PI * v / views;
            cos[v] = (float) Math.cos(angle);
            sin[v] = (float) Math.sin(angle);
            for (int s = 0; s < slices; s++) {
                for (int d = 0; d < detectors; d++) {
                    double t = d - (detectors - 1) / 2.0;
                    double path = chord(0.4 * size, t) + chord(0.03 * size * (s + 1), t - 0.2 * size * Math.cos(angle));
                    double noise = 0.99 + 0.02 * Hash.unit(1, (s * views + v) * detectors + d);
                    counts[s][v][d] = (float) (INCIDENT * Math.exp(-water * path) * noise);
                }
            }
        }
        ramp = new float[detectors];
        for (int k = 0; k < detectors; k++) {
            ramp[k] = (float) (2 / (Math.PI * Math.PI * (1 - 4.0 * k * k)));
        }
        sinogram = new float[slices][views][detectors];
        filtered = new float[slices][views][detectors];
        volume = new float[slices][size * size];
    }

    private static double chord(double radius, double offset) {
        return 2 * Math.sqrt(Math.max(0, radius * radius - offset * offset));
    }

    private static float interpolate(float[] row, float position) {
        int left = (int) Math.floor(position);
        if (left < 0 || left + 1 >= row.length) {
            return 0;
        }
        return row[left] + (position - (float) left) * (row[left + 1] - row[left]);
    }

    private void linearise() {
        for (@Parallel int s = 0; s < slices; s++) {
            for (@Parallel int v = 0; v < views; v++) {
                for (@Parallel int d = 0; d < detectors; d++) {
                    sinogram[s][v][d] = -TornadoMath.log(counts[s][v][d] / INCIDENT);
                }
            }
        }
    }

    private void filter() {
        for (@Parallel int s = 0; s < slices; s++) {
            for (@Parallel int v = 0; v < views; v++) {
                float[] row = sinogram[s][v];
                for (@Parallel int d = 0; d < detectors; d++) {
                    float sum = 0;
                    for (int k = 0; k < detectors; k++) {
                        sum += row[k] * ramp[Math.abs(d - k)];
                    }
                    filtered[s][v][d] = sum;
                }
            }
        }
    }

    private void backProject() {
        float centre = (float) (size - 1) / 2;
        float axis = (float) (detectors - 1) / 2;
        float step = (float) (Math.PI / views);
        for (@Parallel int s = 0; s < slices; s++) {
            for (@Parallel int y = 0; y < size; y++) {
                for (@Parallel int x = 0; x < size; x++) {
                    float sum = 0;
                    for (int v = 0; v < views; v++) {
                        float t = ((float) x - centre) * cos[v] + ((float) y - centre) * sin[v];
                        sum += interpolate(filtered[s][v], t + axis);
                    }
                    volume[s][y * size + x] = 1000 * (sum * step - water) / water;
                }
            }
        }
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.task("linearise", () -> linearise())
                .task("filter", () -> filter())
                .task("backProject", () -> backProject());
    }

    @Override
    public void onJvm() {
        linearise();
        filter();
        backProject();
    }

    @Override
    public Object[] results() {
        return new Object[] {volume};
    }

    @Override
    public double tolerance() {
        return 1e-3;
    }
}
