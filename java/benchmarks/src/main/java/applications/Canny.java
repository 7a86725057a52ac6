package applications;

import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;

/** Canny's edge detector: blur, Sobel, thinning, and eight passes of hysteresis. */
final class Canny implements Problem {
    private static final int[] BINOMIAL = {1, 4, 6, 4, 1};
    private static final byte NONE = 0, WEAK = 1, STRONG = 2;
    private static final int LOW = 40, HIGH = 160;
    private final int width, height;
    private final byte[] image, smooth, direction, edges, scratch;
    private final short[] magnitude;

    Canny(boolean large) {
        width = large ? 6000 : 160;
        height = large ? 4000 : 120;
        int n = width * height;
        image = new byte[n];
        for (int y = 0; y < height; y++) {
            for (int x = 0; x < width; x++) {
                int patch = (y + x / 5) / 29 * 1000 + (x + y / 3) / 37;
                image[y * width + x] = (byte) (Hash.below(1, patch, 200) + Hash.below(2, y * width + x, 40));
            }
        }
        smooth = new byte[n];
        direction = new byte[n];
        edges = new byte[n];
        scratch = new byte[n];
        magnitude = new short[n];
    }

    private int pixel(byte[] plane, int x, int y) {
        return plane[Math.clamp(y, 0, height - 1) * width + Math.clamp(x, 0, width - 1)] & 0xFF;
    }

    void blur() {
        for (@Parallel int y = 0; y < height; y++) {
            for (@Parallel int x = 0; x < width; x++) {
                int sum = 0;
                for (int dy = -2; dy <= 2; dy++) {
                    for (int dx = -2; dx <= 2; dx++)
                        sum += BINOMIAL[dy + 2] * BINOMIAL[dx + 2] * pixel(image, x + dx, y + dy);
                }
                smooth[y * width + x] = (byte) ((sum + 128) / 256);
            }
        }
    }

    void sobel() {
        for (@Parallel int y = 0; y < height; y++) {
            for (@Parallel int x = 0; x < width; x++) {
                int gx = 0, gy = 0;
                for (int d = -1; d <= 1; d++) {
                    int weight = d == 0 ? 2 : 1;
                    gx += weight * (pixel(smooth, x + 1, y + d) - pixel(smooth, x - 1, y + d));
                    gy += weight * (pixel(smooth, x + d, y + 1) - pixel(smooth, x + d, y - 1));
                }
                int ax = Math.abs(gx), ay = Math.abs(gy);
                magnitude[y * width + x] = (short) (ax + ay);
                direction[y * width + x] = (byte) (5 * ay <= 2 * ax ? 0 : 5 * ax <= 2 * ay ? 1 : gx * gy > 0 ? 2 : 3);
            }
        }
    }

    void thin() {
        for (@Parallel int y = 0; y < height; y++) {
            for (@Parallel int x = 0; x < width; x++) {
                int i = y * width + x, m = magnitude[i];
                edges[i] = NONE;
                if (x == 0 || y == 0 || x == width - 1 || y == height - 1 || m < LOW) continue;
                int step = switch (direction[i]) {
                    case 0 -> 1;
                    case 1 -> width;
                    case 2 -> width + 1;
                    default -> width - 1;
                };
                if (m > magnitude[i - step] && m >= magnitude[i + step]) edges[i] = m >= HIGH ? STRONG : WEAK;
            }
        }
    }

    void grow(byte[] from, byte[] to) {
        for (@Parallel int y = 0; y < height; y++) {
            for (@Parallel int x = 0; x < width; x++) {
                byte state = from[y * width + x];
                if (state == WEAK) {
                    for (int dy = -1; dy <= 1; dy++) {
                        for (int dx = -1; dx <= 1; dx++) {
                            if (from[(y + dy) * width + x + dx] == STRONG) state = STRONG;
                        }
                    }
                }
                to[y * width + x] = state;
            }
        }
    }

    void detect() {
        blur();
        sobel();
        thin();
        for (int pass = 0; pass < 4; pass++) {
            grow(edges, scratch);
            grow(scratch, edges);
        }
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.task("detect", () -> detect());
    }

    @Override
    public void onJvm() {
        detect();
    }

    @Override
    public Object[] results() {
        return new Object[] {edges};
    }

    @Override
    public double tolerance() {
        return 0;
    }
}
