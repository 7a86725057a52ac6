package applications;

import java.util.Arrays;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.enums.DataTransferMode;

/** Removes haze from a photo by the dark channel prior, with a guided filter on the transmission. */
final class Dehaze implements Problem {
    private static final int RADIUS = 7;

    private record Colour(float r, float g, float b) {
        static Colour of(int rgb) {
            return new Colour((rgb >> 16 & 255) / 255f, (rgb >> 8 & 255) / 255f, (rgb & 255) / 255f);
        }

        float grey() {
            return 0.299f * r + 0.587f * g + 0.114f * b;
        }
    }

    private final int width, height;
    private final int[] photo, clear;
    private final float[] transmission;

    Dehaze(boolean large) {
        width = large ? 3000 : 120;
        height = large ? 2000 : 80;
        photo = new int[width * height];
        for (int i = 0; i < photo.length; i++) {
            int haze = 150 * (height - i / width) / height, patch = i / width / 24 * 1000 + i % width / 24;
            for (int c = 0; c < 3; c++)
                photo[i] = photo[i] << 8 | haze + Hash.below(1 + c, patch, 90) + Hash.below(4 + c, i, 16);
        }
        clear = new int[photo.length];
        transmission = new float[photo.length];
    }

    private int clamped(int x, int y) {
        return Math.clamp(y, 0, height - 1) * width + Math.clamp(x, 0, width - 1);
    }

    private int[] erode(int[] plane, int dx, int dy) {
        int[] out = new int[plane.length];
        for (@Parallel int y = 0; y < height; y++) {
            for (@Parallel int x = 0; x < width; x++) {
                int least = 255;
                for (int k = -RADIUS; k <= RADIUS; k++) least = Math.min(least, plane[clamped(x + k * dx, y + k * dy)]);
                out[y * width + x] = least;
            }
        }
        return out;
    }

    private float[] average(float[] plane, int dx, int dy) {
        float[] out = new float[plane.length];
        for (@Parallel int y = 0; y < height; y++) {
            for (@Parallel int x = 0; x < width; x++) {
                float sum = 0;
                for (int k = -RADIUS; k <= RADIUS; k++) sum += plane[clamped(x + k * dx, y + k * dy)];
                out[y * width + x] = sum / (2 * RADIUS + 1);
            }
        }
        return out;
    }

    private float[] box(float[] plane) {
        return average(average(plane, 1, 0), 0, 1);
    }

    /** The level that the haziest thousandth of the pixels reach. */
    private static float airlight(int[] dark) {
        int[] histogram = new int[256];
        for (@Parallel int i = 0; i < dark.length; i++) histogram[dark[i]]++;
        int level = 255;
        for (int seen = histogram[255]; seen < dark.length / 1000; seen += histogram[level]) level--;
        return level / 255f;
    }

    private static int restore(float value, float air, float t) {
        return Math.round(255 * Math.clamp((value - air) / t + air, 0f, 1f));
    }

    private void dehaze() {
        int n = photo.length;
        int[] least = new int[n];
        Arrays.parallelSetAll(
                least, i -> Math.min(photo[i] >> 16 & 255, Math.min(photo[i] >> 8 & 255, photo[i] & 255)));
        int[] dark = erode(erode(least, 1, 0), 0, 1);
        float air = airlight(dark);
        float[] guide = new float[n], rough = new float[n], squares = new float[n], products = new float[n];
        for (@Parallel int i = 0; i < n; i++) {
            guide[i] = Colour.of(photo[i]).grey();
            rough[i] = 1 - 0.95f * dark[i] / (255 * air);
            squares[i] = guide[i] * guide[i];
            products[i] = guide[i] * rough[i];
        }
        float[] meanGuide = box(guide), meanRough = box(rough), meanSquare = box(squares), meanProduct = box(products);
        float[] slope = new float[n], offset = new float[n];
        for (@Parallel int i = 0; i < n; i++) {
            slope[i] = (meanProduct[i] - meanGuide[i] * meanRough[i])
                    / (meanSquare[i] - meanGuide[i] * meanGuide[i] + 0.01f);
            offset[i] = meanRough[i] - slope[i] * meanGuide[i];
        }
        float[] meanSlope = box(slope), meanOffset = box(offset);
        for (@Parallel int i = 0; i < n; i++) {
            float t = Math.max(0.1f, meanSlope[i] * guide[i] + meanOffset[i]);
            Colour c = Colour.of(photo[i]);
            transmission[i] = t;
            clear[i] = restore(c.r(), air, t) << 16 | restore(c.g(), air, t) << 8 | restore(c.b(), air, t);
        }
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.transferToDevice(DataTransferMode.FIRST_EXECUTION, photo)
                .task("dehaze", () -> dehaze())
                .transferToHost(DataTransferMode.UNDER_DEMAND, transmission, clear);
    }

    @Override
    public void onJvm() {
        dehaze();
    }

    @Override
    public Object[] results() {
        return new Object[] {transmission, clear};
    }

    @Override
    public double tolerance() {
        return 0;
    }
}
