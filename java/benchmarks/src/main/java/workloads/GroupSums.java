package workloads;

import java.util.Optional;
import uk.ac.manchester.tornado.api.GridScheduler;
import uk.ac.manchester.tornado.api.KernelContext;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.WorkerGrid;
import uk.ac.manchester.tornado.api.WorkerGrid1D;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;
import yardstick.Check;
import yardstick.Inputs;
import yardstick.Size;
import yardstick.Tolerance;

/** The textbook tree reduction in local memory, one sum for each group. It has a twin in CUDA. */
public final class GroupSums extends Bounded {
    private static final int GROUP = 256;

    private final int groups;
    private final FloatArray x;
    private final FloatArray sums;

    GroupSums(Size size) {
        groups = size.pick(1 << 10, 40_009, 1 << 18);
        x = input(new FloatArray(groups * GROUP));
        sums = output(new FloatArray(groups));
    }

    public static void reduce(KernelContext context, FloatArray x, FloatArray sums) {
        float[] partial = context.allocateFloatLocalArray(GROUP);
        int own = context.localIdx;
        partial[own] = x.get(context.globalIdx);
        for (int stride = context.localGroupSizeX / 2; stride > 0; stride /= 2) {
            context.localBarrier();
            if (own < stride) {
                partial[own] += partial[own + stride];
            }
        }
        if (own == 0) {
            sums.set(context.groupIdx, partial[0]);
        }
    }

    @Override
    protected void fill(Inputs random) {
        random.halves(x, -8, 8);
    }

    @Override
    protected void addTasks(TaskGraph graph) {
        graph.task("reduce", GroupSums::reduce, new KernelContext(), x, sums);
    }

    @Override
    Cost cost() {
        return new Cost(4.0 * x.getSize(), x.getSize(), Unit.FLOAT);
    }

    @Override
    protected void check(Check check) {
        check.array(sums::get, groups, Tolerance.EXACT, group -> {
            double sum = 0;
            for (int i = 0; i < GROUP; i++) {
                sum += x.get(group * GROUP + i);
            }
            return sum;
        });
    }

    @Override
    protected Optional<GridScheduler> grid(String graphName) {
        WorkerGrid threads = new WorkerGrid1D(groups * GROUP);
        threads.setLocalWork(GROUP, 1, 1);
        return Optional.of(new GridScheduler(graphName + ".reduce", threads));
    }
}
