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

/** Kernels of the kinds that are rewritten lest a CPU driver end the process or miscompile them. */
class DriverFaultsTest {
    private static final int THREADS = 32;
    private static final int ROUNDS = 40;

    private static void executeAs(String schedule, TaskGraph graph) {
        System.setProperty("updraft.schedule", schedule);
        try {
            Oracle.execute(graph);
        } finally {
            System.clearProperty("updraft.schedule");
        }
    }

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
    void iterationsThatAMaskSendsToOneElementAllCount() {
        for (int step = 1; step <= 4; step++) {
            var values = new int[1200];
            var expected = new int[4];
            var actual = new int[4];
            countPlaces(1, step, 300, values, expected);
            TaskGraph graph = new TaskGraph("g")
                    .transferToDevice(DataTransferMode.EVERY_EXECUTION, values, actual)
                    .task("t", DriverFaultsTest::countPlaces, 1, step, 300, values, actual)
                    .transferToHost(DataTransferMode.EVERY_EXECUTION, actual);
            executeAs("tile group=1, bind", graph);
            assertArrayEquals(expected, actual);
        }
    }

    private static void sumPicked(float[] table, int[] picks, float[] sums, int rows, int columns, int terms) {
        if (table[0] > 0) {
            for (@Parallel int i = 0; i < rows; i++) {
                for (@Parallel int j = 0; j < columns; j++) {
                    float sum = 0;
                    for (int k = 0; k < terms; k++) {
                        sum += table[i * 8 + picks[k]] * table[j + k];
                    }
                    sums[i * columns + j] = sum;
                }
            }
        }
    }

    /** Such a kernel has a private flag for a failed check, which PoCL copies for each thread. */
    @Test
    void aKernelHasChecksBetweenBarriersUnderABranch() {
        var table = new float[64];
        IntStream.range(0, table.length).forEach(k -> table[k] = k + 1);
        int[] picks = IntStream.range(0, 40).map(k -> k * 5 % 8).toArray();
        var expected = new float[7 * 3];
        var actual = new float[7 * 3];
        sumPicked(table, picks, expected, 7, 3, picks.length);
        executeAs(
                "throttle groups=2, tile group=4x2 x=1 y=2, cooperate threads=1 speculate=2, unroll factor=4",
                new TaskGraph("g")
                        .task("t", DriverFaultsTest::sumPicked, table, picks, actual, 7, 3, picks.length)
                        .transferToHost(DataTransferMode.EVERY_EXECUTION, actual));
        assertArrayEquals(expected, actual);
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
