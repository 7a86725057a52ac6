package workloads;

import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;
import uk.ac.manchester.tornado.api.types.arrays.HalfFloatArray;
import yardstick.Check;
import yardstick.Inputs;
import yardstick.Size;
import yardstick.Tolerance;

/** A plain product of row-major matrices of halves. With fast math it can use tensor cores. */
public final class HalfGemm extends Bounded {
    private final int rows;
    private final int cols;
    private final int depth;
    private final HalfFloatArray a;
    private final HalfFloatArray b;
    private final FloatArray c;

    HalfGemm(Size size) {
        rows = size.pick(192, 2039, 4096);
        cols = size.pick(192, 1801, 4096);
        depth = size.pick(256, 2311, 4096);
        a = input(new HalfFloatArray(rows * depth));
        b = input(new HalfFloatArray(depth * cols));
        c = output(new FloatArray(rows * cols));
    }

    public static void multiply(HalfFloatArray a, HalfFloatArray b, FloatArray c, int rows, int cols, int depth) {
        for (@Parallel int i = 0; i < rows; i++) {
            for (@Parallel int j = 0; j < cols; j++) {
                float sum = 0;
                for (int k = 0; k < depth; k++) {
                    sum += a.get(i * depth + k).getFloat32()
                            * b.get(k * cols + j).getFloat32();
                }
                c.set(i * cols + j, sum);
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
        graph.task("multiply", HalfGemm::multiply, a, b, c, rows, cols, depth);
    }

    @Override
    Cost cost() {
        return new Cost(4.0 * rows * cols + 2.0 * depth * (rows + cols), 2.0 * rows * cols * depth, Unit.TENSOR_HALF);
    }

    @Override
    protected void check(Check check) {
        check.matrix(c::get, rows, cols, Tolerance.absolute(0.01), (i, j) -> {
            double sum = 0;
            for (int k = 0; k < depth; k++) {
                sum += a.get(i * depth + k).getFloat32() * b.get(k * cols + j).getFloat32();
            }
            return sum;
        });
    }
}
