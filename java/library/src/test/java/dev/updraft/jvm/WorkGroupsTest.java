package dev.updraft.jvm;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static uk.ac.manchester.tornado.api.enums.DataTransferMode.EVERY_EXECUTION;

import dev.updraft.Updraft;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.function.IntSupplier;
import java.util.function.IntUnaryOperator;
import java.util.function.ToIntBiFunction;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;
import uk.ac.manchester.tornado.api.GridScheduler;
import uk.ac.manchester.tornado.api.KernelContext;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.TornadoExecutionPlan;
import uk.ac.manchester.tornado.api.WorkerGrid;
import uk.ac.manchester.tornado.api.WorkerGrid1D;
import uk.ac.manchester.tornado.api.WorkerGrid3D;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.common.TornadoFunctions.Task2;
import uk.ac.manchester.tornado.api.exceptions.TornadoRuntimeException;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;

/** Work-groups on the JVM device. */
class WorkGroupsTest {
    private static IntArray run(Task2<KernelContext, IntArray> kernel, WorkerGrid grid, int length) {
        IntArray out = new IntArray(length);
        TaskGraph graph =
                new TaskGraph("g").task("t", kernel, new KernelContext(), out).transferToHost(EVERY_EXECUTION, out);
        new TornadoExecutionPlan(graph.snapshot())
                .withDevice(Updraft.jvmDevice())
                .withGridScheduler(new GridScheduler("g.t", grid))
                .execute();
        return out;
    }

    private static WorkerGrid grid(int global, int local) {
        WorkerGrid grid = new WorkerGrid1D(global);
        grid.setLocalWork(local, 1, 1);
        return grid;
    }

    private static void reverseGroups(KernelContext context, IntArray out) {
        int[] tile = context.allocateIntLocalArray(64);
        int[] other = context.allocateIntLocalArray(64);
        tile[context.localIdx] = context.globalIdx;
        other[context.localIdx] = context.groupIdx;
        context.localBarrier();
        out.set(context.globalIdx, tile[63 - context.localIdx] + 1000 * other[0]);
    }

    private static int[] reversed() {
        return IntStream.range(0, 640).map(i -> (i ^ 63) + 1000 * (i / 64)).toArray();
    }

    @Test
    void barriersOrderSharedArrays() {
        assertArrayEquals(
                reversed(),
                run(WorkGroupsTest::reverseGroups, grid(640, 64), 640).toHeapArray());
    }

    @Test
    void barriersWorkUnderAVirtualThread() throws Exception {
        try (ExecutorService threads = Executors.newVirtualThreadPerTaskExecutor()) {
            Future<IntArray> out = threads.submit(() -> run(WorkGroupsTest::reverseGroups, grid(640, 64), 640));
            assertArrayEquals(reversed(), out.get().toHeapArray());
        }
    }

    @Test
    void everyAxisHasItsIdsAndOffset() {
        WorkerGrid grid = new WorkerGrid3D(4, 6, 2);
        grid.setLocalWork(2, 3, 1);
        grid.setGlobalOffset(0, 10, 0);
        IntArray out = run(
                (c, ids) -> ids.set(
                        (c.globalIdz * c.globalGroupSizeY + c.globalIdy - 10) * c.globalGroupSizeX + c.globalIdx,
                        c.groupIdz * 1000 + c.groupIdy * 100 + c.localIdy * 10 + c.localIdx),
                grid,
                48);
        int[] expected = IntStream.range(0, 48)
                .map(i -> i / 24 * 1000 + i / 4 % 6 / 3 * 100 + i / 4 % 3 * 10 + i % 2)
                .toArray();
        assertArrayEquals(expected, out.toHeapArray());
    }

    @Test
    void lanesMeetWithThoseOnTheirOwnBranch() {
        IntArray out = run(
                (c, sums) -> {
                    if (c.localIdx % 2 == 0) {
                        sums.set(c.localIdx, c.subgroupSum(c.localIdx));
                    } else {
                        c.atomicAdd(sums, c.localIdx, c.subgroupSum(c.localIdx));
                    }
                },
                grid(36, 36),
                36);
        assertEquals(List.of(240, 256, 32 + 34, 33 + 35), List.of(out.get(0), out.get(31), out.get(32), out.get(35)));
    }

    /** Counts the lanes that take part in each of two trips. Each lane skips one of them, so that is half. */
    private static int countInTurns(KernelContext context, int lane) {
        int count = 0;
        for (int trip = 0; trip < 2; trip++) {
            if ((lane + trip) % 2 == 0) {
                count += context.subgroupCount(true);
            }
        }
        return count;
    }

    private static class Counter {
        int count(KernelContext context, int depth) {
            return 0;
        }
    }

    private static final class RecursiveCounter extends Counter {
        @Override
        int count(KernelContext context, int depth) {
            return depth == 0 ? countInTurns(context, context.localIdx) : count(context, depth - 1);
        }
    }

    static List<Task2<KernelContext, IntArray>> lanesMeetInTheSameTripHoweverItIsReached() {
        Counter[] counters = {new RecursiveCounter()};
        ToIntBiFunction<KernelContext, Integer> reference = WorkGroupsTest::countInTurns;
        return List.of(
                (c, out) -> out.set(c.localIdx, countInTurns(c, c.localIdx)),
                (c, out) -> out.set(c.localIdx, counters[0].count(c, 3)),
                (c, out) -> out.set(c.localIdx, reference.applyAsInt(c, c.localIdx)),
                (c, out) -> {
                    int lane = c.localIdx;
                    IntSupplier capturing = () -> countInTurns(c, lane);
                    out.set(lane, capturing.getAsInt());
                },
                (c, out) -> {
                    IntUnaryOperator sum = c::subgroupSum;
                    int outer = 0;
                    while (outer++ < 2) {
                        int inner = (c.localIdx + outer) % 2;
                        while (inner-- > 0) {
                            out.set(c.localIdx, sum.applyAsInt(1));
                        }
                    }
                });
    }

    @ParameterizedTest
    @MethodSource
    void lanesMeetInTheSameTripHoweverItIsReached(Task2<KernelContext, IntArray> kernel) {
        assertArrayEquals(
                IntStream.generate(() -> 16).limit(32).toArray(),
                run(kernel, grid(32, 32), 32).toHeapArray());
    }

    @Test
    void aSubgroupOperationThatCannotBeFollowedIsRefused() {
        Task2<KernelContext, IntArray> throughTheJdk = (c, out) -> Arrays.setAll(new int[1], c::subgroupSum);
        var refusal = assertThrows(TornadoRuntimeException.class, () -> run(throughTheJdk, grid(32, 32), 32));
        assertTrue(refusal.getMessage().contains("which lanes take part"), refusal.getMessage());
    }

    @Test
    void aGroupSizeIsReplacedOnlyIfNoOneCanTell() {
        assertEquals(
                100,
                run((c, count) -> c.atomicAdd(count, 0, 1), grid(100, 64), 1).get(0));
        var refusal = assertThrows(
                TornadoRuntimeException.class, () -> run(WorkGroupsTest::reverseGroups, grid(100, 64), 100));
        assertTrue(refusal.getMessage().contains("must divide the grid"), refusal.getMessage());
    }

    @ParameterizedTest
    @ValueSource(ints = {1, 3, 11})
    void theThreadsOfAGridShareAParallelLoop(int length) {
        IntArray out = run(
                (context, values) -> {
                    for (@Parallel int i = 0; i < values.getSize(); i++) {
                        values.set(i, values.get(i) + 1 + context.globalIdx);
                    }
                },
                grid(4, 2),
                length);
        assertArrayEquals(IntStream.range(0, length).map(i -> 1 + i % 4).toArray(), out.toHeapArray());
    }

    @Test
    void aKernelWithNoGridIsOneThread() {
        IntArray out = new IntArray(1);
        TaskGraph graph = new TaskGraph("g")
                .task("t", (c, size) -> size.set(c.globalIdx, c.globalGroupSizeX), new KernelContext(), out)
                .transferToHost(EVERY_EXECUTION, out);
        new TornadoExecutionPlan(graph.snapshot())
                .withDevice(Updraft.jvmDevice())
                .execute();
        assertEquals(1, out.get(0));
    }
}
