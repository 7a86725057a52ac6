package applications;

import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;

/** Deformable registration of two MRI volumes by Thirion's demons, with Gaussian smoothing. */
final class DemonsRegistration implements Problem {
    private static final float[] GAUSSIAN = {0.0625f, 0.25f, 0.375f, 0.25f, 0.0625f};

    /** A cube of voxels whose border continues outwards. */
    private static final class Volume {
        final int size;
        final FloatArray data;

        Volume(int size) {
            this.size = size;
            this.data = new FloatArray(size * size * size);
        }

        float get(int x, int y, int z) {
            return data.get((clamp(z) * size + clamp(y)) * size + clamp(x));
        }

        void set(int x, int y, int z, float value) {
            data.set((z * size + y) * size + x, value);
        }

        float sample(float x, float y, float z) {
            int i = (int) Math.floor(x);
            int j = (int) Math.floor(y);
            int k = (int) Math.floor(z);
            float a = x - (float) i;
            float b = y - (float) j;
            return mix(inPlane(i, j, k, a, b), inPlane(i, j, k + 1, a, b), z - (float) k);
        }

        private float inPlane(int i, int j, int k, float a, float b) {
            return mix(mix(get(i, j, k), get(i + 1, j, k), a), mix(get(i, j + 1, k), get(i + 1, j + 1, k), a), b);
        }

        private int clamp(int i) {
            return Math.max(0, Math.min(size - 1, i));
        }

        private static float mix(float from, float to, float t) {
            return from + t * (to - from);
        }
    }

    private final int n;
    private final int iterations;
    private final Volume fixed;
    private final Volume moving;
    private final Volume warped;
    private final Volume ux;
    private final Volume uy;
    private final Volume uz;
    private final Volume first;
    private final Volume second;

    DemonsRegistration(boolean large) {
        n = large ? 128 : 16;
        iterations = large ? 8 : 3;
        fixed = new Volume(n);
        moving = new Volume(n);
        warped = new Volume(n);
        ux = new Volume(n);
        uy = new Volume(n);
        uz = new Volume(n);
        first = new Volume(n);
        second = new Volume(n);
        for (int z = 0; z < n; z++) {
            for (int y = 0; y < n; y++) {
                for (int x = 0; x < n; x++) {
                    int i = (z * n + y) * n + x;
                    fixed.set(x, y, z, tissue(x, y, z) + Hash.unit(1, i));
                    moving.set(x, y, z, tissue(x + 1.5 * Math.sin(0.1 * y), y + 0.7, z - 0.4) + Hash.unit(2, i));
                }
            }
        }
    }

    private static float tissue(double x, double y, double z) {
        return (float) (100 + 80 * Math.sin(0.21 * x) * Math.cos(0.17 * y) * Math.sin(0.13 * z + 1));
    }

    private float displaced(int x, int y, int z) {
        return moving.sample((float) x + ux.get(x, y, z), (float) y + uy.get(x, y, z), (float) z + uz.get(x, y, z));
    }

    private void push() {
        for (@Parallel int z = 0; z < n; z++) {
            for (@Parallel int y = 0; y < n; y++) {
                for (@Parallel int x = 0; x < n; x++) {
                    float difference = fixed.get(x, y, z) - displaced(x, y, z);
                    float gx = 0.5f * (fixed.get(x + 1, y, z) - fixed.get(x - 1, y, z));
                    float gy = 0.5f * (fixed.get(x, y + 1, z) - fixed.get(x, y - 1, z));
                    float gz = 0.5f * (fixed.get(x, y, z + 1) - fixed.get(x, y, z - 1));
                    float scale = difference / (gx * gx + gy * gy + gz * gz + difference * difference + 0.01f);
                    ux.set(x, y, z, ux.get(x, y, z) + scale * gx);
                    uy.set(x, y, z, uy.get(x, y, z) + scale * gy);
                    uz.set(x, y, z, uz.get(x, y, z) + scale * gz);
                }
            }
        }
    }

    private void blur(Volume from, Volume to, int dx, int dy, int dz) {
        for (@Parallel int z = 0; z < n; z++) {
            for (@Parallel int y = 0; y < n; y++) {
                for (@Parallel int x = 0; x < n; x++) {
                    float sum = 0;
                    for (int k = -2; k <= 2; k++) {
                        sum += GAUSSIAN[k + 2] * from.get(x + k * dx, y + k * dy, z + k * dz);
                    }
                    to.set(x, y, z, sum);
                }
            }
        }
    }

    private void smooth(Volume field) {
        blur(field, first, 1, 0, 0);
        blur(first, second, 0, 1, 0);
        blur(second, field, 0, 0, 1);
    }

    private void register() {
        for (@Parallel int i = 0; i < n * n * n; i++) {
            ux.data.set(i, 0);
            uy.data.set(i, 0);
            uz.data.set(i, 0);
        }
        for (int iteration = 0; iteration < iterations; iteration++) {
            push();
            smooth(ux);
            smooth(uy);
            smooth(uz);
        }
        for (@Parallel int z = 0; z < n; z++) {
            for (@Parallel int y = 0; y < n; y++) {
                for (@Parallel int x = 0; x < n; x++) {
                    warped.set(x, y, z, displaced(x, y, z));
                }
            }
        }
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.task("register", () -> register());
    }

    @Override
    public void onJvm() {
        register();
    }

    @Override
    public Object[] results() {
        return new Object[] {ux.data, uy.data, uz.data, warped.data};
    }

    @Override
    public double tolerance() {
        return 0;
    }
}
