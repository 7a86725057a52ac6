package dev.updraft.device;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;

import dev.updraft.Atomics;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import uk.ac.manchester.tornado.api.GridScheduler;
import uk.ac.manchester.tornado.api.KernelContext;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.TornadoExecutionPlan;
import uk.ac.manchester.tornado.api.WorkerGrid1D;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.enums.DataTransferMode;

/** Kernels of the kinds that are rewritten lest Intel's CPU driver end the process or miscompile them. */
class DriverFaultsTest {
    private static final int THREADS = 32;
    private static final int ROUNDS = 40;

    private static void keepLast(int[] count, long[] out) {
        long last = 0;
        for (int k = 0, trips = count[0]; k < trips; k++) {
            last = (Long.MAX_VALUE >>> k) / 7;
        }
        out[0] = last;
    }

    @Test
    void aLoopKeepsTheLastResultOfAFunction() {
        int[] count = {50};
        var actual = new long[1];
        Oracle.onDevice(() -> keepLast(count, actual), count, actual);
        assertArrayEquals(new long[] {(Long.MAX_VALUE >>> 49) / 7}, actual);
    }

    private static void complement(int[] in, int[] out) {
        out[0] = Math.min(in[0], in[1]) + ~in[0];
    }

    @Test
    void scalarCodeComplementsAnOperandOfAMinimum() {
        int[] in = {50, -52};
        var actual = new int[1];
        Oracle.onDevice(() -> complement(in, actual), in, actual);
        assertArrayEquals(new int[] {-103}, actual);
    }

    private static void countPlaces(int first, int step, int places, int[] values, int[] counts) {
        for (@Parallel int i = 0; i < places; i++) {
            values[first + i * step] += i;
            Atomics.getAndAdd(counts, (first + i * step) & 3, 1);
        }
    }

    @Test
    void iterationsThatAMaskSendsToOneElementAllCount() throws Exception {
        for (int step = 1; step <= 4; step++) {
            var values = new int[1200];
            var expected = new int[4];
            var actual = new int[4];
            countPlaces(1, step, 300, values, expected);
            TaskGraph graph = new TaskGraph("g")
                    .transferToDevice(DataTransferMode.EVERY_EXECUTION, values, actual)
                    .task("t", DriverFaultsTest::countPlaces, 1, step, 300, values, actual)
                    .transferToHost(DataTransferMode.EVERY_EXECUTION, actual);
            System.setProperty("updraft.schedule", "tile group=1, bind");
            try (var plan = new TornadoExecutionPlan(graph.snapshot())) {
                plan.execute();
            } finally {
                System.clearProperty("updraft.schedule");
            }
            assertArrayEquals(expected, actual);
        }
    }

    /** Each round is a call of its own, so that no loop hides the barriers. */
    private static void rotate(KernelContext context, int[] ring, int rounds) {
        if (rounds > 1) {
            rotate(context, ring, rounds / 2);
            rotate(context, ring, rounds - rounds / 2);
            return;
        }
        int next = ring[(context.localIdx + 1) % THREADS];
        context.localBarrier();
        ring[context.localIdx] = next;
        context.localBarrier();
    }

    private static void passRound(KernelContext context, int[] ring) {
        rotate(context, ring, ROUNDS);
    }

    @Test
    void aKernelHasDozensOfBarriers() throws Exception {
        int[] ring = IntStream.range(0, THREADS).toArray();
        var grid = new WorkerGrid1D(THREADS);
        grid.setLocalWork(THREADS, 1, 1);
        var graph = new TaskGraph("g")
                .task("t", DriverFaultsTest::passRound, new KernelContext(), ring)
                .transferToHost(DataTransferMode.EVERY_EXECUTION, ring);
        try (var plan = new TornadoExecutionPlan(graph.snapshot())) {
            plan.withGridScheduler(new GridScheduler("g.t", grid)).execute();
        }
        assertArrayEquals(
                IntStream.range(0, THREADS).map(k -> (k + ROUNDS) % THREADS).toArray(), ring);
    }
}
