package workloads;

import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.types.arrays.ByteArray;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;
import yardstick.Check;
import yardstick.Inputs;
import yardstick.Size;
import yardstick.Tolerance;

/** A 5x5 binomial blur of an 8-bit grey image, with coordinates clamped at the edges. */
public final class Blur extends Bounded {

    private final int width;
    private final int height;
    private final ByteArray in;
    private final IntArray weights;
    private final ByteArray out;

    Blur(Size size) {
        width = size.pick(512, 3001, 8192);
        height = size.pick(512, 2003, 8192);
        in = input(new ByteArray(width * height));
        weights = input(new IntArray(25));
        out = output(new ByteArray(width * height));
    }

    public static void blur(ByteArray in, IntArray weights, ByteArray out, int width, int height) {
        for (@Parallel int y = 0; y < height; y++) {
            for (@Parallel int x = 0; x < width; x++) {
                int sum = 0;
                for (int dy = -2; dy <= 2; dy++) {
                    for (int dx = -2; dx <= 2; dx++) {
                        int row = Math.min(Math.max(y + dy, 0), height - 1);
                        int col = Math.min(Math.max(x + dx, 0), width - 1);
                        sum += (in.get(row * width + col) & 0xff) * weights.get((dy + 2) * 5 + dx + 2);
                    }
                }
                out.set(y * width + x, (byte) (sum >> 8));
            }
        }
    }

    @Override
    protected void fill(Inputs random) {
        random.uniform(in);
        int[] binomial = {1, 4, 6, 4, 1};
        for (int tap = 0; tap < 25; tap++) {
            weights.set(tap, binomial[tap / 5] * binomial[tap % 5]);
        }
    }

    @Override
    protected void addTasks(TaskGraph graph) {
        graph.task("blur", Blur::blur, in, weights, out, width, height);
    }

    @Override
    Cost cost() {
        return new Cost(2.0 * width * height, 50.0 * width * height, Unit.INT);
    }

    @Override
    protected void check(Check check) {
        check.matrix(i -> out.get(i) & 0xff, height, width, Tolerance.EXACT, (y, x) -> {
            int sum = 0;
            for (int tap = 0; tap < 25; tap++) {
                sum += weights.get(tap)
                        * (in.get(Math.clamp(y + tap / 5 - 2L, 0, height - 1) * width
                                        + Math.clamp(x + tap % 5 - 2L, 0, width - 1))
                                & 0xff);
            }
            return sum >> 8;
        });
    }
}
