package workloads;

import java.util.Optional;
import uk.ac.manchester.tornado.api.GridScheduler;
import uk.ac.manchester.tornado.api.KernelContext;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.WorkerGrid;
import uk.ac.manchester.tornado.api.WorkerGrid2D;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;
import yardstick.Check;
import yardstick.Inputs;
import yardstick.Size;
import yardstick.Tolerance;

/** The textbook matrix product through local memory, written with KernelContext. It has a twin in CUDA. */
public final class TiledMatmul extends Bounded {
    private static final int TILE = 16;

    private final int n;
    private final FloatArray a;
    private final FloatArray b;
    private final FloatArray c;

    TiledMatmul(Size size) {
        n = size.pick(128, 1008, 2048);
        a = input(new FloatArray(n * n));
        b = input(new FloatArray(n * n));
        c = output(new FloatArray(n * n));
    }

    public static void multiply(KernelContext context, FloatArray a, FloatArray b, FloatArray c, int n) {
        float[] tileA = context.allocateFloatLocalArray(TILE * TILE);
        float[] tileB = context.allocateFloatLocalArray(TILE * TILE);
        int x = context.localIdx;
        int y = context.localIdy;
        int col = context.globalIdx;
        int row = context.globalIdy;
        float sum = 0;
        for (int start = 0; start < n; start += TILE) {
            tileA[y * TILE + x] = a.get(row * n + start + x);
            tileB[y * TILE + x] = b.get((start + y) * n + col);
            context.localBarrier();
            for (int k = 0; k < TILE; k++) {
                sum += tileA[y * TILE + k] * tileB[k * TILE + x];
            }
            context.localBarrier();
        }
        c.set(row * n + col, sum);
    }

    @Override
    protected void fill(Inputs random) {
        random.uniform(a, -1, 1);
        random.uniform(b, -1, 1);
    }

    @Override
    protected void addTasks(TaskGraph graph) {
        graph.task("multiply", TiledMatmul::multiply, new KernelContext(), a, b, c, n);
    }

    @Override
    Cost cost() {
        return new Cost(12.0 * n * n, 2.0 * n * n * n, Unit.FLOAT);
    }

    @Override
    protected void check(Check check) {
        check.matrix(c::get, n, n, Tolerance.absolute(1e-3), (i, j) -> {
            double sum = 0;
            for (int k = 0; k < n; k++) {
                sum += (double) a.get(i * n + k) * b.get(k * n + j);
            }
            return sum;
        });
    }

    @Override
    protected Optional<GridScheduler> grid(String graphName) {
        WorkerGrid threads = new WorkerGrid2D(n, n);
        threads.setLocalWork(TILE, TILE, 1);
        return Optional.of(new GridScheduler(graphName + ".multiply", threads));
    }
}
