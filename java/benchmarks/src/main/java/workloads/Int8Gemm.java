package workloads;

import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.types.arrays.ByteArray;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;
import yardstick.Check;
import yardstick.Inputs;
import yardstick.Size;
import yardstick.Tolerance;

/** A quantised dense layer: bytes multiplied into ints, with the weights stored by output and a ReLU. */
public final class Int8Gemm extends Bounded {

    private final int rows;
    private final int cols;
    private final int depth;
    private final ByteArray in;
    private final ByteArray weights;
    private final IntArray out;

    Int8Gemm(Size size) {
        rows = size.pick(192, 1021, 2048);
        cols = size.pick(192, 907, 2048);
        depth = size.pick(192, 1153, 2048);
        in = input(new ByteArray(rows * depth));
        weights = input(new ByteArray(cols * depth));
        out = output(new IntArray(rows * cols));
    }

    public static void forward(ByteArray in, ByteArray weights, IntArray out, int rows, int cols, int depth) {
        for (@Parallel int j = 0; j < cols; j++) {
            for (@Parallel int i = 0; i < rows; i++) {
                int sum = 0;
                for (int k = 0; k < depth; k++) {
                    sum += in.get(i * depth + k) * weights.get(j * depth + k);
                }
                out.set(i * cols + j, sum > 0 ? sum : 0);
            }
        }
    }

    @Override
    protected void fill(Inputs random) {
        random.uniform(in);
        random.uniform(weights);
    }

    @Override
    protected void addTasks(TaskGraph graph) {
        graph.task("forward", Int8Gemm::forward, in, weights, out, rows, cols, depth);
    }

    @Override
    Cost cost() {
        return new Cost(
                4.0 * rows * cols + (double) depth * (rows + cols), 2.0 * rows * cols * depth, Unit.TENSOR_BYTE);
    }

    @Override
    protected void check(Check check) {
        check.matrix(out::get, rows, cols, Tolerance.EXACT, (i, j) -> {
            int sum = 0;
            for (int k = 0; k < depth; k++) {
                sum += in.get(i * depth + k) * weights.get(j * depth + k);
            }
            return Math.max(sum, 0);
        });
    }
}
