package dev.updraft.jvm;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static uk.ac.manchester.tornado.api.enums.DataTransferMode.EVERY_EXECUTION;

import dev.updraft.Updraft;
import java.util.List;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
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
                    for (Object offer : WorkItem.current().meet(c.localIdx % 2, c.localIdx)) {
                        c.atomicAdd(sums, c.localIdx, offer == null ? 0 : (Integer) offer);
                    }
                },
                grid(36, 36),
                36);
        assertEquals(List.of(240, 256, 32 + 34, 33 + 35), List.of(out.get(0), out.get(31), out.get(32), out.get(35)));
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
