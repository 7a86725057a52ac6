package dev.updraft.device;

import static dev.updraft.device.PlanKernels.accumulate;
import static dev.updraft.device.PlanKernels.affinePlan;
import static dev.updraft.device.PlanKernels.ints;
import static dev.updraft.device.PlanKernels.planOf;
import static dev.updraft.device.PlanKernels.tabulate;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTimeoutPreemptively;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static uk.ac.manchester.tornado.api.enums.DataTransferMode.EVERY_EXECUTION;

import dev.updraft.Bindings;
import java.lang.foreign.Arena;
import java.lang.ref.WeakReference;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.locks.LockSupport;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.TornadoExecutionPlan;
import uk.ac.manchester.tornado.api.TornadoExecutionResult;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;
import uk.ac.manchester.tornado.api.types.arrays.TornadoNativeArray;

/** Whatever a program closes, drops or interrupts, and whenever, it gets a right result or an exception. */
@SuppressWarnings("MustBeClosedChecker") // Arenas are closed at awkward moments on purpose.
class LifetimesTest {
    private static final int SIZE = 400_000;

    private static IntArray inArena(Arena arena) {
        IntArray array = IntArray.fromSegmentShallow(arena.allocate(TornadoNativeArray.ARRAY_HEADER + 4L * SIZE, 16));
        array.init(2);
        return array;
    }

    @Test
    void aClosedArenaIsNeverTouched() throws Exception {
        Arena arena = Arena.ofConfined();
        IntArray out = new IntArray(SIZE);
        try (TornadoExecutionPlan plan = affinePlan(inArena(arena), out, 3)) {
            plan.execute();
            plan.execute();
            arena.close();
            assertThrows(IllegalStateException.class, plan::execute);
        }
        assertArrayEquals(tabulate(SIZE, _ -> 7), out.toHeapArray());
    }

    @Test
    void anArenaMayCloseDuringExecutions() throws Exception {
        for (int round = 0; round < 10; round++) {
            Arena arena = Arena.ofShared();
            try (TornadoExecutionPlan plan = affinePlan(inArena(arena), inArena(arena), 3)) {
                plan.execute();
                CompletableFuture<?> running = CompletableFuture.runAsync(() -> {
                    while (true) {
                        plan.execute();
                    }
                });
                LockSupport.parkNanos(100_000L * round);
                arena.close();
                Throwable failure =
                        assertThrows(ExecutionException.class, running::get).getCause();
                assertInstanceOf(IllegalStateException.class, failure);
            }
        }
    }

    @Test
    void readOnlyMemoryIsReadAndNeverWritten() throws Exception {
        IntArray readOnly = IntArray.wrap(ints(SIZE, i -> i).getSegment().asReadOnly());
        IntArray out = new IntArray(SIZE);
        try (TornadoExecutionPlan reading = affinePlan(readOnly, out, 2);
                TornadoExecutionPlan writing = affinePlan(out, readOnly, 2)) {
            reading.execute();
            assertThrows(RuntimeException.class, writing::execute);
        }
        assertEquals(List.of(9, 19), List.of(readOnly.get(9), out.get(9)));
    }

    @Test
    void closingWaitsForAsynchronousExecutions() throws Exception {
        IntArray out = new IntArray(SIZE);
        TornadoExecutionPlan plan = affinePlan(ints(SIZE, i -> i), out, 2);
        CompletableFuture<TornadoExecutionResult> result = plan.executeAsync();
        plan.close();
        result.get();
        assertArrayEquals(tabulate(SIZE, i -> 2 * i + 1), out.toHeapArray());
    }

    @Test
    void anInterruptIsKeptAndLetsAShortExecutionFinish() throws Exception {
        IntArray out = new IntArray(100);
        try (TornadoExecutionPlan plan = affinePlan(ints(100, i -> i), out, 4)) {
            plan.execute();
            out.init(0);
            Thread.currentThread().interrupt();
            plan.execute();
        } finally {
            assertTrue(Thread.interrupted());
        }
        assertEquals(41, out.get(10));
    }

    /** Holds a plan whose task is one of its own methods, as models and simulations do. */
    private static final class Model {
        final IntArray weights = ints(100, i -> i);
        final TornadoExecutionPlan plan = planOf(new TaskGraph("g").task("t", this::step));

        void step() {
            accumulate(weights, weights);
        }
    }

    @Test
    void aPlanThatItsOwnTaskLeadsBackToIsCollected() {
        Model model = new Model();
        model.plan.execute();
        WeakReference<Object> elements = new WeakReference<>(model.weights.elements());
        model = null;
        for (int attempt = 0; attempt < 500 && !elements.refersTo(null); attempt++) {
            System.gc();
            LockSupport.parkNanos(10_000_000);
        }
        assertTrue(elements.refersTo(null));
    }

    private static final class Table {
        static final int SCALE = Integer.parseInt("6");
        static final IntArray VALUES = new IntArray(50);

        static {
            TaskGraph graph = new TaskGraph("g").task("t", Table::fill, VALUES).transferToHost(EVERY_EXECUTION, VALUES);
            planOf(graph).execute();
        }

        static void fill(IntArray values) {
            for (@Parallel int i = 0; i < values.getSize(); i++) {
                values.set(i, SCALE * i);
            }
        }
    }

    @Test
    void aStaticInitialiserCanRunItsOwnClassesKernel() {
        assertEquals(42, assertTimeoutPreemptively(Duration.ofMinutes(1), () -> Table.VALUES.get(7)));
    }

    private static final CountDownLatch IS_INITIALISING = new CountDownLatch(1);

    private static final class Contested {
        static final int SCALE = Integer.parseInt("6");
        static final IntArray VALUES = new IntArray(50);

        static {
            IS_INITIALISING.countDown();
            // Time for the other thread to start compiling, and to block on this class.
            LockSupport.parkNanos(100_000_000);
            fillOnDevice(VALUES);
        }
    }

    private static IntArray fillOnDevice(IntArray values) {
        TaskGraph graph = new TaskGraph("g").task("t", () -> {
            for (@Parallel int i = 0; i < values.getSize(); i++) {
                values.set(i, Contested.SCALE * i);
            }
        });
        planOf(graph.transferToHost(EVERY_EXECUTION, values)).execute();
        return values;
    }

    @Test
    void anotherThreadMayCompileTheSameKernelWhileAStaticInitialiserDoes() {
        assertTimeoutPreemptively(Duration.ofMinutes(1), () -> {
            CompletableFuture<IntArray> initialised = CompletableFuture.supplyAsync(() -> Contested.VALUES);
            IS_INITIALISING.await();
            assertEquals(42, fillOnDevice(new IntArray(50)).get(7));
            assertEquals(42, initialised.get().get(7));
        });
    }

    @Test
    void aThreadWithATinyStackCanCompile() throws Exception {
        IntArray out = new IntArray(100);
        FutureTask<Object> work = new FutureTask<>(() -> {
            try (TornadoExecutionPlan plan = affinePlan(ints(100, i -> i), out, 11)) {
                return plan.execute();
            }
        });
        Thread.ofPlatform().stackSize(256 << 10).start(work);
        work.get();
        assertEquals(111, out.get(10));
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void manyThreadsShareOnePlanAndRunTheirOwn(boolean virtual) throws Exception {
        IntArray in = ints(1000, i -> i);
        IntArray out = new IntArray(1000);
        IntArray count = new IntArray(1000);
        TaskGraph counting = new TaskGraph("count")
                .task("t", PlanKernels::accumulate, in, count)
                .persistOnDevice(count);
        ThreadFactory threads = (virtual ? Thread.ofVirtual() : Thread.ofPlatform()).factory();
        try (TornadoExecutionPlan shared = planOf(counting);
                TornadoExecutionPlan rebound = affinePlan(in, out, 2);
                ExecutorService pool = Executors.newThreadPerTaskExecutor(threads)) {
            List<Future<Object>> results = new ArrayList<>();
            for (int thread = 0; thread < 64; thread++) {
                int id = thread;
                results.add(pool.submit(() -> {
                    IntArray own = ints(500 + id, i -> i + id);
                    IntArray middle = new IntArray(own.getSize());
                    try (TornadoExecutionPlan plan = affinePlan(own, middle, id)) {
                        plan.execute();
                    }
                    rebound.execute(Bindings.of(in, middle).and(out, own));
                    assertArrayEquals(tabulate(500 + id, i -> 2 * ((i + id) * id + 1) + 1), own.toHeapArray());
                    return shared.execute();
                }));
            }
            for (Future<Object> result : results) {
                result.get();
            }
            shared.execute().transferToHost(count);
        }
        assertArrayEquals(tabulate(1000, i -> 65 * i), count.toHeapArray());
    }
}
