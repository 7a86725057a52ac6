package dev.updraft.device;

import static dev.updraft.device.PlanKernels.planOf;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static uk.ac.manchester.tornado.api.enums.DataTransferMode.EVERY_EXECUTION;

import org.junit.jupiter.api.Test;
import uk.ac.manchester.tornado.api.GridScheduler;
import uk.ac.manchester.tornado.api.KernelContext;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.WorkerGrid;
import uk.ac.manchester.tornado.api.WorkerGrid1D;

/** A task that asks a device for too much is refused with the cause, and changes nothing. */
final class DeviceLimitsTest {
    private final int[] out = new int[8];

    private static void hoard(KernelContext context, int[] out) {
        int[] shared = context.allocateIntLocalArray(1 << 26);
        shared[context.localIdx] = 1;
        context.localBarrier();
        out[context.globalIdx] = shared[7 - context.localIdx];
    }

    @Test
    void tooMuchLocalMemory() throws Exception {
        Oracle.assumeCompiled();
        WorkerGrid grid = new WorkerGrid1D(out.length);
        grid.setLocalWork(out.length, 1, 1);
        try (var plan = planOf(new TaskGraph("g")
                .task("t", DeviceLimitsTest::hoard, new KernelContext(), out)
                .transferToHost(EVERY_EXECUTION, out))) {
            plan.withGridScheduler(new GridScheduler("g.t", grid));
            String message = assertThrows(RuntimeException.class, plan::execute).getMessage();
            assertTrue(message.contains("its local arrays take 268435456 bytes"), message);
        }
        assertArrayEquals(new int[out.length], out);
    }
}
