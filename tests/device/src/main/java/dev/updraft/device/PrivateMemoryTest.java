package dev.updraft.device;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assumptions.assumeFalse;

import java.util.concurrent.FutureTask;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import uk.ac.manchester.tornado.api.GridScheduler;
import uk.ac.manchester.tornado.api.KernelContext;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.TornadoExecutionPlan;
import uk.ac.manchester.tornado.api.WorkerGrid1D;
import uk.ac.manchester.tornado.api.enums.DataTransferMode;
import uk.ac.manchester.tornado.api.enums.TornadoDeviceType;
import uk.ac.manchester.tornado.api.enums.TornadoVMBackendType;
import uk.ac.manchester.tornado.api.exceptions.TornadoBailoutRuntimeException;
import uk.ac.manchester.tornado.api.runtime.TornadoRuntimeProvider;

/** Arrays that each thread creates. CPU drivers keep those of a whole group on one thread's stack. */
class PrivateMemoryTest {
    private static final int THREADS = 512;

    /** Adds the thread's id to its value, by way of an array that has to survive a barrier. */
    private static void viaTable(KernelContext context, int[] values, int length) {
        int[] table = new int[length];
        int id = context.globalIdx;
        table[values[id] % length] = values[id] + id;
        context.localBarrier();
        values[id] = table[id * 31 % length];
    }

    private static int[] run(int length) throws Exception {
        int[] values = IntStream.range(0, THREADS).map(id -> id * 31).toArray();
        var grid = new WorkerGrid1D(THREADS);
        grid.setLocalWork(256, 1, 1);
        try (var plan = Console.planWith(
                "tornado.recover.bailout",
                "false",
                new TaskGraph("g")
                        .task("t", PrivateMemoryTest::viaTable, new KernelContext(), values, length)
                        .transferToHost(DataTransferMode.EVERY_EXECUTION, values)
                        .snapshot())) {
            plan.withGridScheduler(new GridScheduler("g.t", grid)).execute();
        }
        return values;
    }

    @Test
    void largeArraysWorkWhateverTheCallersStack() throws Exception {
        // A GPU sets the array aside for every thread that it could hold, which for the larger size is gigabytes.
        boolean onCpu = TornadoExecutionPlan.getDevice(0, 0).getDeviceType() == TornadoDeviceType.CPU;
        var task = new FutureTask<>(() -> run(onCpu ? 12_000 : 1_000));
        new Thread(null, task, "small stack", 512 << 10).start();
        assertArrayEquals(IntStream.range(0, THREADS).map(id -> id * 32).toArray(), task.get());
    }

    @Test
    void arraysPastTheLimitAreRefused() {
        assumeFalse(TornadoRuntimeProvider.getTornadoRuntime().getBackendType(0) == TornadoVMBackendType.JAVA);
        String message = assertThrows(TornadoBailoutRuntimeException.class, () -> run(100_000))
                .getMessage();
        assertTrue(message.contains("bytes in each thread"), message);
    }
}
