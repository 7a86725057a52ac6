package workloads;

import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.types.HalfFloat;
import uk.ac.manchester.tornado.api.types.arrays.ByteArray;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;
import uk.ac.manchester.tornado.api.types.arrays.HalfFloatArray;
import yardstick.Check;
import yardstick.Inputs;
import yardstick.Size;
import yardstick.Tolerance;

/** A language model's matrix-vector product: byte weights, with a half-precision scale for each block of 32. */
public final class QuantisedMatvec extends Bounded {
    private static final int BLOCK = 32;

    private final int rows;
    private final int blocks;
    private final ByteArray weights;
    private final HalfFloatArray scales;
    private final FloatArray x;
    private final FloatArray y;

    QuantisedMatvec(Size size) {
        rows = size.pick(1024, 5003, 32768);
        blocks = size.pick(32, 67, 128);
        weights = input(new ByteArray(rows * blocks * BLOCK));
        scales = input(new HalfFloatArray(rows * blocks));
        x = input(new FloatArray(blocks * BLOCK));
        y = output(new FloatArray(rows));
    }

    public static void multiply(ByteArray weights, HalfFloatArray scales, FloatArray x, FloatArray y, int blocks) {
        for (@Parallel int row = 0; row < y.getSize(); row++) {
            float sum = 0;
            for (int block = 0; block < blocks; block++) {
                int first = (row * blocks + block) * BLOCK;
                float partial = 0;
                for (int i = 0; i < BLOCK; i++) {
                    partial += weights.get(first + i) * x.get(block * BLOCK + i);
                }
                sum += partial * scales.get(row * blocks + block).getFloat32();
            }
            y.set(row, sum);
        }
    }

    @Override
    protected void fill(Inputs random) {
        random.uniform(weights);
        random.uniform(x, -1, 1);
        for (int i = 0; i < scales.getSize(); i++) {
            scales.set(i, new HalfFloat(random.nextInt(1, 1024) * 0x1p-17f));
        }
    }

    @Override
    protected void addTasks(TaskGraph graph) {
        graph.task("multiply", QuantisedMatvec::multiply, weights, scales, x, y, blocks);
    }

    @Override
    Cost cost() {
        return new Cost((BLOCK + 2.0) * rows * blocks, 2.0 * weights.getSize(), Unit.FLOAT);
    }

    @Override
    protected void check(Check check) {
        check.array(y::get, rows, Tolerance.absolute(5e-4), row -> {
            double sum = 0;
            for (int i = 0; i < blocks * BLOCK; i++) {
                sum += (double) weights.get(row * blocks * BLOCK + i)
                        * scales.get(row * blocks + i / BLOCK).getFloat32()
                        * x.get(i);
            }
            return sum;
        });
    }
}
