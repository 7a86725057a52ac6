package workloads;

import java.util.Optional;
import uk.ac.manchester.tornado.api.GridScheduler;
import uk.ac.manchester.tornado.api.KernelContext;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.WorkerGrid;
import uk.ac.manchester.tornado.api.WorkerGrid1D;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;
import uk.ac.manchester.tornado.api.types.arrays.HalfFloatArray;
import yardstick.Check;
import yardstick.Inputs;
import yardstick.Size;
import yardstick.Tolerance;

/** A hand-written product of half-precision weights and a vector, with a subgroup to each row. It has a twin in CUDA. */
public final class HalfMatvec extends Bounded {
    private static final int GROUP = 128;
    private static final int LANES = 32;

    /** The adjacent weights that a lane takes, which fill 16 bytes. */
    private static final int RUN = 8;

    private final int rows;
    private final int cols;
    private final HalfFloatArray weights;
    private final FloatArray x;
    private final FloatArray y;

    HalfMatvec(Size size) {
        rows = size.pick(256, 10_007, 32_768);
        cols = size.pick(512, 5_000, 8_192);
        weights = input(new HalfFloatArray(rows * cols));
        x = input(new FloatArray(cols));
        y = output(new FloatArray(rows));
    }

    public static void multiply(KernelContext context, HalfFloatArray weights, FloatArray x, FloatArray y) {
        int row = context.globalIdx / LANES;
        int cols = x.getSize();
        if (row >= y.getSize()) {
            return;
        }
        float sum = 0;
        for (int run = context.subgroupLane(); run < cols / RUN; run += LANES) {
            for (int i = 0; i < RUN; i++) {
                sum += weights.get(row * cols + run * RUN + i).getFloat32() * x.get(run * RUN + i);
            }
        }
        sum = context.subgroupSum(sum);
        if (context.subgroupLane() == 0) {
            y.set(row, sum);
        }
    }

    @Override
    protected void fill(Inputs random) {
        random.uniform(weights);
        random.uniform(x, -1, 1);
    }

    @Override
    protected void addTasks(TaskGraph graph) {
        graph.task("multiply", HalfMatvec::multiply, new KernelContext(), weights, x, y);
    }

    @Override
    Cost cost() {
        return new Cost(2.0 * rows * cols + 4.0 * (rows + cols), 2.0 * rows * cols, Unit.FLOAT);
    }

    @Override
    protected void check(Check check) {
        check.array(y::get, rows, Tolerance.absolute(1e-3), row -> {
            double sum = 0;
            for (int i = 0; i < cols; i++) {
                sum += weights.get(row * cols + i).getFloat32() * x.get(i);
            }
            return sum;
        });
    }

    @Override
    protected Optional<GridScheduler> grid(String graphName) {
        WorkerGrid threads = new WorkerGrid1D(Math.ceilDiv(rows, GROUP / LANES) * GROUP);
        threads.setLocalWork(GROUP, 1, 1);
        return Optional.of(new GridScheduler(graphName + ".multiply", threads));
    }
}
