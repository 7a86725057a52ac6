package applications;

import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;

/** Durand and Dorsey's tone mapping of a high dynamic range photograph, with a bilateral filter. */
final class ToneMapping implements Problem {
    private static final int RADIUS = 5;
    private final int width, height;
    private final FloatArray radiance, level, base, display;

    ToneMapping(boolean large) {
        width = large ? 4096 : 64;
        height = large ? 2048 : 48;
        int pixels = width * height;
        radiance = new FloatArray(3 * pixels);
        display = new FloatArray(3 * pixels);
        level = new FloatArray(pixels);
        base = new FloatArray(pixels);
        for (int p = 0; p < pixels; p++) {
            int light = 1 << Hash.below(1, (p / width / 16) * width + (p % width) / 16, 12);
            for (int c = 3 * p; c < 3 * p + 3; c++) radiance.set(c, light * (0.5f + Hash.unit(2, c)));
        }
    }

    private void measure() {
        for (@Parallel int p = 0; p < level.getSize(); p++) {
            float red = radiance.get(3 * p), green = radiance.get(3 * p + 1), blue = radiance.get(3 * p + 2);
            float luminance = 0.2126f * red + 0.7152f * green + 0.0722f * blue;
            level.set(p, (float) Math.log(luminance));
        }
    }

    private static float biweight(float squared) {
        float rest = Math.max(0f, 1 - squared);
        return rest * rest;
    }

    private float levelAt(int x, int y) {
        return level.get(Math.clamp(y, 0, height - 1) * width + Math.clamp(x, 0, width - 1));
    }

    private void smooth() {
        for (@Parallel int y = 0; y < height; y++) {
            for (@Parallel int x = 0; x < width; x++) {
                float centre = levelAt(x, y), sum = 0, weights = 0;
                for (int dy = -RADIUS; dy <= RADIUS; dy++) {
                    for (int dx = -RADIUS; dx <= RADIUS; dx++) {
                        float value = levelAt(x + dx, y + dy), step = value - centre;
                        float weight = biweight((dx * dx + dy * dy) / 64f) * biweight(step * step);
                        sum += weight * value;
                        weights += weight;
                    }
                }
                base.set(y * width + x, sum / weights);
            }
        }
    }

    private void compress() {
        float low = Float.POSITIVE_INFINITY, high = Float.NEGATIVE_INFINITY;
        for (int p = 0; p < base.getSize(); p++) {
            low = Math.min(low, base.get(p));
            high = Math.max(high, base.get(p));
        }
        float contrast = 3 / (high - low);
        for (@Parallel int p = 0; p < base.getSize(); p++) {
            float gain = (float) Math.exp((base.get(p) - high) * contrast - base.get(p));
            for (int c = 0; c < 3; c++) display.set(3 * p + c, Math.min(1f, gain * radiance.get(3 * p + c)));
        }
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.task("measure", () -> measure())
                .task("smooth", () -> smooth())
                .task("compress", () -> compress());
    }

    @Override
    public void onJvm() {
        measure();
        smooth();
        compress();
    }

    @Override
    public Object[] results() {
        return new Object[] {display};
    }

    @Override
    public double tolerance() {
        return 1e-4;
    }
}
