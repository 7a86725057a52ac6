package applications;

import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.enums.DataTransferMode;
import uk.ac.manchester.tornado.api.types.arrays.ByteArray;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;

/** Binarises scanned pages by Sauvola's rule, finds their skew from projection profiles, and counts their lines. */
final class PageSkew implements Problem {
    private static final int RADIUS = 7, MAX_SLOPE = 10, SLOPES = 2 * MAX_SLOPE + 1, MARGIN = 32;
    private final int pages, width, height, bins;
    private final ByteArray grey, ink;
    private final IntArray rowSum, rowSquares, profile, straight, skew, lines;

    PageSkew(boolean large) {
        pages = large ? 6 : 2;
        width = large ? 1216 : 128;
        height = large ? 1600 : 64;
        bins = height + 2 * MARGIN;
        int pixels = pages * height * width;
        grey = new ByteArray(pixels);
        ink = new ByteArray(pixels);
        rowSum = new IntArray(pixels);
        rowSquares = new IntArray(pixels);
        profile = new IntArray(pages * SLOPES * bins);
        straight = new IntArray(pages * bins);
        skew = new IntArray(pages);
        lines = new IntArray(pages);
        for (int i = 0; i < pixels; i++) {
            int x = i % width, y = i / width % height, slope = Hash.below(1, i / width / height, SLOPES) - MAX_SLOPE;
            boolean letter = bin(x, y, slope) % 32 < 12 && Hash.below(2, i / 2, 3) == 0;
            grey.set(i, (byte) ((letter ? 60 : 220) - 40 * x / width + Hash.below(3, i, 20)));
        }
    }

    /** Slopes are in 512ths. */
    private static int bin(int x, int y, int slope) {
        return MARGIN + y + (x * slope >> 9);
    }

    private void binarise() {
        for (@Parallel int row = 0; row < pages * height; row++) {
            for (@Parallel int x = 0; x < width; x++) {
                int sum = 0, squares = 0;
                for (int d = -RADIUS; d <= RADIUS; d++) {
                    int value = grey.get(row * width + Math.clamp(x + d, 0, width - 1)) & 0xff;
                    sum += value;
                    squares += value * value;
                }
                rowSum.set(row * width + x, sum);
                rowSquares.set(row * width + x, squares);
            }
        }
        float area = (2 * RADIUS + 1) * (2 * RADIUS + 1);
        for (@Parallel int row = 0; row < pages * height; row++) {
            for (@Parallel int x = 0; x < width; x++) {
                int y = row % height, sum = 0, squares = 0;
                for (int d = -RADIUS; d <= RADIUS; d++) {
                    int at = (row - y + Math.clamp(y + d, 0, height - 1)) * width + x;
                    sum += rowSum.get(at);
                    squares += rowSquares.get(at);
                }
                float mean = sum / area, deviation = (float) Math.sqrt(Math.max(0, squares / area - mean * mean));
                boolean dark = (grey.get(row * width + x) & 0xff) < mean * (0.75f + deviation / 512);
                ink.set(row * width + x, (byte) (dark ? 1 : 0));
            }
        }
    }

    private void straighten() {
        binarise();
        for (@Parallel int i = 0; i < profile.getSize(); i++) profile.set(i, 0);
        for (@Parallel int i = 0; i < ink.getSize(); i++) {
            if (ink.get(i) == 0) continue;
            int x = i % width, y = i / width % height, page = i / width / height;
            for (int s = 0; s < SLOPES; s++) {
                int at = (page * SLOPES + s) * bins + bin(x, y, s - MAX_SLOPE);
                profile.set(at, profile.get(at) + 1);
            }
        }
        for (@Parallel int page = 0; page < pages; page++) {
            long sharpest = -1;
            int best = 0, count = 0;
            for (int s = 0; s < SLOPES; s++) {
                long sharpness = 0;
                for (int b = 0; b < bins; b++) {
                    long dots = profile.get((page * SLOPES + s) * bins + b);
                    sharpness += dots * dots;
                }
                if (sharpness > sharpest) {
                    sharpest = sharpness;
                    best = s;
                }
            }
            int from = (page * SLOPES + best) * bins;
            for (int b = 0; b < bins; b++) {
                straight.set(page * bins + b, profile.get(from + b));
                if (b > 0 && profile.get(from + b) > width / 8 && profile.get(from + b - 1) <= width / 8) count++;
            }
            skew.set(page, best - MAX_SLOPE);
            lines.set(page, count);
        }
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.transferToDevice(DataTransferMode.FIRST_EXECUTION, grey)
                .task("straighten", () -> straighten())
                .transferToHost(DataTransferMode.UNDER_DEMAND, straight, skew, lines);
    }

    @Override
    public void onJvm() {
        straighten();
    }

    @Override
    public Object[] results() {
        return new Object[] {straight, skew, lines};
    }

    @Override
    public double tolerance() {
        return 0;
    }
}
