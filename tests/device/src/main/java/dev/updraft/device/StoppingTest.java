package dev.updraft.device;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTimeoutPreemptively;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static uk.ac.manchester.tornado.api.enums.DataTransferMode.EVERY_EXECUTION;

import java.time.Duration;
import java.util.Arrays;
import java.util.concurrent.CancellationException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.Test;
import uk.ac.manchester.tornado.api.GridScheduler;
import uk.ac.manchester.tornado.api.KernelContext;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.TornadoExecutionPlan;
import uk.ac.manchester.tornado.api.WorkerGrid;
import uk.ac.manchester.tornado.api.WorkerGrid3D;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.exceptions.TornadoRuntimeException;

/** A time limit, an interrupt or a cancelled future stops an execution, and cutting grids for that changes no result. */
class StoppingTest {
    private static final Duration PATIENCE = Duration.ofMinutes(1);
    private static final Executor SOON = CompletableFuture.delayedExecutor(100, TimeUnit.MILLISECONDS);

    /** At first it has work for over a second on the fastest GPU, and for many minutes on a CPU. */
    private static final class Stirring {
        final int[] cells = new int[1 << 24];
        int trips = 1 << 19;

        void stir() {
            for (@Parallel int i = 0; i < cells.length; i++) {
                cells[i] = stirred(i, trips);
            }
        }

        TornadoExecutionPlan plan() {
            return new TornadoExecutionPlan(new TaskGraph("g")
                    .transferToDevice(EVERY_EXECUTION, this)
                    .task("t", this::stir)
                    .transferToHost(EVERY_EXECUTION, cells)
                    .snapshot());
        }

        void assertUntouchedAndRunsAgain(TornadoExecutionPlan plan) {
            assertTimeoutPreemptively(PATIENCE, plan::withoutTimeLimit);
            assertEquals(0, Arrays.stream(cells).filter(cell -> cell != 0).count());
            trips = 3;
            plan.execute();
            assertArrayEquals(PlanKernels.tabulate(cells.length, i -> stirred(i, 3)), cells);
        }
    }

    private static int stirred(int state, int trips) {
        for (int k = 0; k < trips; k++) {
            state = state * 31 + (state >>> 7) + k;
        }
        return state;
    }

    private static void assertStopped(TornadoExecutionPlan plan, String reason) {
        String message =
                assertThrows(CancellationException.class, plan::execute).getMessage();
        assertEquals("The execution was stopped because " + reason + ".", message);
    }

    @Test
    void aTimeLimitStopsAKernelThatHasBecomeLong() throws Exception {
        Stirring work = new Stirring();
        int many = work.trips;
        try (TornadoExecutionPlan plan = work.plan().withCancellation()) {
            work.trips = 100;
            plan.execute();
            Arrays.fill(work.cells, 0);
            work.trips = many;
            plan.withTimeLimit(Duration.ofMillis(100));
            assertTimeoutPreemptively(PATIENCE, () -> assertStopped(plan, "it ran past its limit of 100 ms"));
            work.assertUntouchedAndRunsAgain(plan);
            assertThrows(TornadoRuntimeException.class, () -> plan.withTimeLimit(Duration.ZERO));
        }
    }

    @Test
    void anInterruptStopsAnExecutionAndIsKept() throws Exception {
        Stirring work = new Stirring();
        try (TornadoExecutionPlan plan = work.plan().withPreCompilation()) {
            assertTimeoutPreemptively(PATIENCE, () -> {
                SOON.execute(Thread.currentThread()::interrupt);
                assertStopped(plan, "its thread was interrupted");
                assertTrue(Thread.interrupted());
            });
            work.assertUntouchedAndRunsAgain(plan);
        }
    }

    @Test
    void cancellingAFutureStopsItsExecution() throws Exception {
        Stirring work = new Stirring();
        try (TornadoExecutionPlan plan = work.plan().withPreCompilation()) {
            CompletableFuture<?> running = plan.executeAsync();
            SOON.execute(() -> running.cancel(true));
            assertThrows(CancellationException.class, running::get);
            work.assertUntouchedAndRunsAgain(plan);
        }
    }

    private static void number(KernelContext context, int[] out, int[] counts) {
        int place = (context.globalIdz * context.globalGroupSizeY + context.globalIdy) * context.globalGroupSizeX
                + context.globalIdx;
        int[] shared = context.allocateIntLocalArray(4);
        shared[context.localIdx] = counts[place];
        context.localBarrier();
        out[place] +=
                shared[3 - context.localIdx] + 10_000 * context.groupIdz + 100 * context.groupIdy + context.groupIdx;
    }

    @Test
    void slicesSeeTheWholeGridAndThrowItsFirstException() throws Exception {
        int[] out = new int[4 * 37 * 23 * 11];
        WorkerGrid grid = new WorkerGrid3D(4 * 37, 23, 11);
        grid.setLocalWork(4, 1, 1);
        try (TornadoExecutionPlan plan = PlanKernels.planOf(new TaskGraph("g")
                .task("t", StoppingTest::number, new KernelContext(), out, PlanKernels.tabulate(out.length, i -> i))
                .transferToHost(EVERY_EXECUTION, out))) {
            plan.withCancellation()
                    .withGridScheduler(new GridScheduler("g.t", grid))
                    .execute();
        }
        assertArrayEquals(
                PlanKernels.tabulate(
                        out.length, i -> (i ^ 3) + 10_000 * (i / 148 / 23) + 100 * (i / 148 % 23) + i % 148 / 4),
                out);

        int[] gathered = new int[1 << 22];
        int[] places = PlanKernels.tabulate(gathered.length, i -> i < 3_000_000 ? i : -i);
        try (TornadoExecutionPlan plan = PlanKernels.planOf(new TaskGraph("g")
                .task("t", StoppingTest::gather, places, gathered)
                .transferToHost(EVERY_EXECUTION, gathered))) {
            assertEquals(
                    "Index -3000000 out of bounds for length 4194304",
                    assertThrows(IndexOutOfBoundsException.class, plan.withCancellation()::execute)
                            .getMessage());
        }
    }

    private static void gather(int[] places, int[] out) {
        for (@Parallel int i = 0; i < out.length; i++) {
            out[i] = places[places[i]];
        }
    }
}
