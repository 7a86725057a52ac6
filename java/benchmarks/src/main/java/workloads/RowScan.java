package workloads;

import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;
import yardstick.Check;
import yardstick.Inputs;
import yardstick.Size;
import yardstick.Tolerance;

/** Running sums along each row, the first pass of an integral image. */
public final class RowScan extends Bounded {

    private final int height;
    private final int width;
    private final IntArray in;
    private final IntArray sums;

    RowScan(Size size) {
        height = size.pick(512, 4001, 16384);
        width = size.pick(512, 1531, 2048);
        in = input(new IntArray(height * width));
        sums = output(new IntArray(height * width));
    }

    public static void scan(IntArray in, IntArray sums, int height, int width) {
        for (@Parallel int y = 0; y < height; y++) {
            int running = 0;
            for (int x = 0; x < width; x++) {
                running += in.get(y * width + x);
                sums.set(y * width + x, running);
            }
        }
    }

    @Override
    protected void fill(Inputs random) {
        random.uniform(in, 0, 256);
    }

    @Override
    protected void addTasks(TaskGraph graph) {
        graph.task("scan", RowScan::scan, in, sums, height, width);
    }

    @Override
    Cost cost() {
        return new Cost(8.0 * in.getSize(), in.getSize(), Unit.INT);
    }

    @Override
    protected void check(Check check) {
        check.matrix(sums::get, height, width, Tolerance.EXACT, (y, x) -> {
            int sum = 0;
            for (int i = 0; i < x + 1; i++) {
                sum += in.get(y * width + i);
            }
            return sum;
        });
    }
}
