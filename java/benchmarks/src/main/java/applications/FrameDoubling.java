package applications;

import java.util.Arrays;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.enums.DataTransferMode;

/** Doubles a video's frame rate: symmetric block matching, a vector median, and motion-compensated blending. */
final class FrameDoubling implements Problem {
    private static final int BLOCK = 8, RANGE = 4, SIDE = 2 * RANGE + 1;
    private final int pairs, width, height, columns, rows;
    private final byte[][] video;
    private final int[] raw, motion, between;

    FrameDoubling(boolean large) {
        pairs = large ? 12 : 2;
        width = large ? 1280 : 64;
        height = large ? 720 : 48;
        columns = width / BLOCK;
        rows = height / BLOCK;
        video = new byte[pairs + 1][width * height];
        for (int f = 0; f <= pairs; f++) {
            for (int i = 0; i < width * height; i++) {
                int scene = (i / width + 2 * f) / 3 * 1024 + (i % width + 4 * f) / 3;
                video[f][i] = (byte) (Hash.below(1, scene, 224) + Hash.below(2, f * width * height + i, 32));
            }
        }
        raw = new int[pairs * rows * columns];
        motion = new int[raw.length];
        between = new int[pairs * width * height];
    }

    private int luma(int frame, int x, int y) {
        return video[frame][Math.clamp(y, 0, height - 1) * width + Math.clamp(x, 0, width - 1)] & 0xff;
    }

    private int search(int frame, int left, int top) {
        int best = Integer.MAX_VALUE, vector = 0;
        for (int dy = -RANGE; dy <= RANGE; dy++) {
            for (int dx = -RANGE; dx <= RANGE; dx++) {
                int cost = 4 * (Math.abs(dx) + Math.abs(dy));
                for (int y = top; y < top + BLOCK; y++) {
                    for (int x = left; x < left + BLOCK; x++) {
                        cost += Math.abs(luma(frame, x - dx, y - dy) - luma(frame + 1, x + dx, y + dy));
                    }
                }
                if (cost < best) {
                    best = cost;
                    vector = (dy + RANGE) * SIDE + dx + RANGE;
                }
            }
        }
        return vector;
    }

    private int median(int frame, int column, int row) {
        int[] xs = new int[9], ys = new int[9];
        for (int k = 0; k < 9; k++) {
            int r = Math.clamp(row + k / 3 - 1, 0, rows - 1), c = Math.clamp(column + k % 3 - 1, 0, columns - 1);
            int vector = raw[(frame * rows + r) * columns + c];
            xs[k] = vector % SIDE;
            ys[k] = vector / SIDE;
        }
        Arrays.sort(xs);
        Arrays.sort(ys);
        return ys[4] * SIDE + xs[4];
    }

    private void convert() {
        Arrays.parallelSetAll(raw, b -> search(b / (rows * columns), b % columns * BLOCK, b / columns % rows * BLOCK));
        Arrays.parallelSetAll(motion, b -> median(b / (rows * columns), b % columns, b / columns % rows));
        for (@Parallel int f = 0; f < pairs; f++) {
            for (@Parallel int y = 0; y < height; y++) {
                for (@Parallel int x = 0; x < width; x++) {
                    int vector = motion[(f * rows + y / BLOCK) * columns + x / BLOCK];
                    int dx = vector % SIDE - RANGE, dy = vector / SIDE - RANGE;
                    between[(f * height + y) * width + x] =
                            (luma(f, x - dx, y - dy) + luma(f + 1, x + dx, y + dy) + 1) / 2;
                }
            }
        }
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.transferToDevice(DataTransferMode.FIRST_EXECUTION, (Object) video)
                .task("convert", () -> convert())
                .transferToHost(DataTransferMode.UNDER_DEMAND, between, motion);
    }

    @Override
    public void onJvm() {
        convert();
    }

    @Override
    public Object[] results() {
        return new Object[] {between, motion};
    }

    @Override
    public double tolerance() {
        return 0;
    }
}
