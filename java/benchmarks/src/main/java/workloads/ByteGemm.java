package workloads;

import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.types.arrays.ByteArray;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;
import yardstick.Check;
import yardstick.Inputs;
import yardstick.Size;
import yardstick.Tolerance;

/** A plain product of row-major matrices of bytes, with a ReLU. It is exact on tensor cores. */
public final class ByteGemm extends Bounded {
    private final int rows;
    private final int cols;
    private final int depth;
    private final ByteArray a;
    private final ByteArray b;
    private final IntArray c;

    ByteGemm(Size size) {
        rows = size.pick(192, 2039, 4096);
        cols = size.pick(192, 1801, 4096);
        depth = size.pick(256, 2311, 4096);
        a = input(new ByteArray(rows * depth));
        b = input(new ByteArray(depth * cols));
        c = output(new IntArray(rows * cols));
    }

    public static void multiply(ByteArray a, ByteArray b, IntArray c, int rows, int cols, int depth) {
        for (@Parallel int i = 0; i < rows; i++) {
            for (@Parallel int j = 0; j < cols; j++) {
                int sum = 0;
                for (int k = 0; k < depth; k++) {
                    sum += a.get(i * depth + k) * b.get(k * cols + j);
                }
                c.set(i * cols + j, Math.max(sum, 0));
            }
        }
    }

    @Override
    protected void fill(Inputs random) {
        random.uniform(a);
        random.uniform(b);
    }

    @Override
    protected void addTasks(TaskGraph graph) {
        graph.task("multiply", ByteGemm::multiply, a, b, c, rows, cols, depth);
    }

    @Override
    Cost cost() {
        return new Cost(4.0 * rows * cols + 1.0 * depth * (rows + cols), 2.0 * rows * cols * depth, Unit.TENSOR_BYTE);
    }

    @Override
    protected void check(Check check) {
        check.matrix(c::get, rows, cols, Tolerance.EXACT, (i, j) -> {
            double sum = 0;
            for (int k = 0; k < depth; k++) {
                sum += a.get(i * depth + k) * b.get(k * cols + j);
            }
            return Math.max(sum, 0);
        });
    }
}
