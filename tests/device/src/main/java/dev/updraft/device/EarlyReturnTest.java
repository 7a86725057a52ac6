package dev.updraft.device;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static uk.ac.manchester.tornado.api.enums.DataTransferMode.EVERY_EXECUTION;

import java.util.Arrays;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import uk.ac.manchester.tornado.api.GridScheduler;
import uk.ac.manchester.tornado.api.KernelContext;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.TornadoExecutionPlan;
import uk.ac.manchester.tornado.api.WorkerGrid1D;
import uk.ac.manchester.tornado.api.common.TornadoFunctions.Task2;

/** A thread that has returned counts as arrived at its group's barriers. */
final class EarlyReturnTest {
    private static final int GROUP = 64;
    private static final int USED = 100;

    private static void atTheEdge(KernelContext context, int[] out) {
        int[] shared = context.allocateIntLocalArray(GROUP);
        if (context.globalIdx >= USED) {
            return;
        }
        shared[context.localIdx] = context.globalIdx;
        context.localBarrier();
        out[context.globalIdx] = shared[0] + 1;
    }

    private static void halfAtEachStep(KernelContext context, int[] out) {
        int[] shared = context.allocateIntLocalArray(GROUP);
        int own = context.localIdx;
        shared[own] = context.globalIdx;
        for (int stride = context.localGroupSizeX / 2; stride > 0; stride /= 2) {
            context.localBarrier();
            if (own >= stride) {
                return;
            }
            shared[own] += shared[own + stride];
        }
        out[context.groupIdx] = shared[0];
    }

    private static int[] run(Task2<KernelContext, int[]> kernel) throws Exception {
        int[] out = new int[USED];
        var grid = new WorkerGrid1D(2 * GROUP);
        grid.setLocalWork(GROUP, 1, 1);
        TaskGraph graph =
                new TaskGraph("g").task("t", kernel, new KernelContext(), out).transferToHost(EVERY_EXECUTION, out);
        try (var plan = new TornadoExecutionPlan(graph.snapshot())) {
            plan.withGridScheduler(new GridScheduler("g.t", grid)).execute();
        }
        return out;
    }

    @Test
    void theLastGroupMayBePartlyIdle() throws Exception {
        assertArrayEquals(
                IntStream.range(0, USED).map(i -> i / GROUP * GROUP + 1).toArray(), run(EarlyReturnTest::atTheEdge));
    }

    @Test
    void threadsMayLeaveALoopOfBarriers() throws Exception {
        assertArrayEquals(new int[] {63 * 32, 191 * 32}, Arrays.copyOf(run(EarlyReturnTest::halfAtEachStep), 2));
    }
}
