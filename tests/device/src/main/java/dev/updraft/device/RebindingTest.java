package dev.updraft.device;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static uk.ac.manchester.tornado.api.enums.DataTransferMode.EVERY_EXECUTION;
import static uk.ac.manchester.tornado.api.enums.DataTransferMode.FIRST_EXECUTION;
import static uk.ac.manchester.tornado.api.enums.DataTransferMode.UNDER_DEMAND;

import dev.updraft.Bindings;
import dev.updraft.Updraft;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.function.IntConsumer;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.TornadoExecutionPlan;
import uk.ac.manchester.tornado.api.TornadoExecutionResult;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;

/** One compiled plan on other arrays and scalars: by bindings, asynchronously, and through the one-line entry. */
class RebindingTest {
    private final IntArray in = counting(100, 0);
    private final IntArray out = new IntArray(100);

    private static void scale(int factor, IntArray from, IntArray to) {
        for (@Parallel int i = 0; i < from.getSize(); i++) {
            to.set(i, factor * from.get(i));
        }
    }

    private static void addTo(IntArray from, IntArray total) {
        for (@Parallel int i = 0; i < from.getSize(); i++) {
            total.set(i, total.get(i) + from.get(i));
        }
    }

    private static IntArray counting(int length, int first) {
        return IntArray.fromArray(IntStream.range(first, first + length).toArray());
    }

    private static void assertScaled(int factor, IntArray from, IntArray to) {
        assertArrayEquals(Arrays.stream(from.toHeapArray()).map(x -> factor * x).toArray(), to.toHeapArray());
    }

    private TornadoExecutionPlan scaling(int upload, int download) {
        return new TornadoExecutionPlan(new TaskGraph("g")
                .transferToDevice(upload, in)
                .task("t", RebindingTest::scale, 2, in, out)
                .transferToHost(download, out)
                .snapshot());
    }

    @Test
    void bindingsHoldForOneExecution() throws Exception {
        try (var plan = scaling(EVERY_EXECUTION, EVERY_EXECUTION)) {
            IntArray longer = counting(1025, 7);
            IntArray result = new IntArray(1025);
            plan.execute(Bindings.of(in, longer).and(out, result).andArgument("g.t", 0, 5));
            assertScaled(5, longer, result);
            assertScaled(0, in, out);
            plan.execute();
            assertScaled(2, in, out);
        }
    }

    @Test
    void replacementsTravelEveryTimeWhateverTheModes() throws Exception {
        try (var plan = scaling(FIRST_EXECUTION, UNDER_DEMAND)) {
            IntArray other = counting(33, 1);
            IntArray result = new IntArray(33);
            Bindings bindings = Bindings.of(in, other).and(out, result);
            for (int round = 0; round < 3; round++) {
                other.set(round, -round);
                plan.execute(bindings);
                assertScaled(2, other, result);
            }
        }
    }

    @Test
    void capturedArraysCanBeReplaced() throws Exception {
        IntArray from = in;
        IntArray to = out;
        TaskGraph graph = new TaskGraph("g").task("t", () -> scale(3, from, to)).transferToHost(EVERY_EXECUTION, to);
        try (var plan = new TornadoExecutionPlan(graph.snapshot())) {
            IntArray result = new IntArray(100);
            plan.execute(Bindings.of(to, result));
            assertScaled(3, in, result);
            assertScaled(0, in, out);
        }
    }

    private static final class Counter {
        final IntArray values = counting(10, 0);
        int seen;

        void count() {
            seen += values.getSize();
        }
    }

    @Test
    void fieldStoresReachAnObjectWhoseArrayIsReplaced() throws Exception {
        Counter counter = new Counter();
        TaskGraph graph = new TaskGraph("g").task("t", counter::count).transferToHost(EVERY_EXECUTION, counter);
        try (var plan = new TornadoExecutionPlan(graph.snapshot())) {
            plan.execute(Bindings.of(counter.values, in));
            plan.execute();
            assertEquals(110, counter.seen);
        }
    }

    private static void inThreads(int count, IntConsumer work) throws Exception {
        try (ExecutorService threads = Executors.newVirtualThreadPerTaskExecutor()) {
            List<Future<?>> outcomes = new ArrayList<>();
            IntStream.range(0, count).forEach(id -> outcomes.add(threads.submit(() -> work.accept(id))));
            for (Future<?> outcome : outcomes) {
                outcome.get();
            }
        }
    }

    @Test
    void manyThreadsShareOnePlan() throws Exception {
        try (var plan = scaling(EVERY_EXECUTION, EVERY_EXECUTION)) {
            inThreads(64, id -> {
                IntArray own = counting(100 + id, id);
                IntArray result = new IntArray(100 + id);
                plan.execute(Bindings.of(in, own).and(out, result).andArgument("g.t", 0, id));
                assertScaled(id, own, result);
            });
        }
    }

    @Test
    void stateOnTheDeviceIsSharedByAllThreads() throws Exception {
        TaskGraph graph =
                new TaskGraph("g").task("t", RebindingTest::addTo, in, out).persistOnDevice(out);
        try (var plan = new TornadoExecutionPlan(graph.snapshot())) {
            inThreads(16, id -> plan.execute(Bindings.of(in, counting(100, 0))));
            plan.getPlanResult(0).transferToHost(out);
            assertScaled(16, in, out);
        }
    }

    @Test
    void asynchronousExecutionsKeepTheirOrderAndSelection() throws Exception {
        IntArray doubled = new IntArray(100);
        TaskGraph add =
                new TaskGraph("add").task("t", RebindingTest::addTo, in, out).persistOnDevice(out);
        TaskGraph read = new TaskGraph("read")
                .consumeFromDevice("add", out)
                .task("t", RebindingTest::scale, 2, out, doubled)
                .transferToHost(EVERY_EXECUTION, doubled);
        CompletableFuture<TornadoExecutionResult> last;
        try (var plan = new TornadoExecutionPlan(add.snapshot(), read.snapshot())) {
            for (int i = 0; i < 20; i++) {
                var _ = plan.withGraph(0).executeAsync();
            }
            last = plan.withGraph(1).executeAsync();
        }
        assertScaled(40, in, doubled);
        assertTrue(last.get().isReady());
    }

    @Test
    void aFailureCompletesOnlyItsOwnFuture() throws Exception {
        try (var plan = scaling(EVERY_EXECUTION, EVERY_EXECUTION)) {
            var failing = plan.executeAsync(Bindings.of(out, new IntArray(99)));
            var next = plan.executeAsync().thenApply(result -> plan.execute());
            assertInstanceOf(
                    IndexOutOfBoundsException.class,
                    assertThrows(CompletionException.class, failing::join).getCause());
            next.get();
            assertScaled(2, in, out);
        }
    }

    @Test
    void theOneLineEntryMeansACall() {
        for (int round = 1; round <= 3; round++) {
            IntArray from = counting(50 * round, round);
            IntArray to = new IntArray(50 * round);
            Updraft.run(RebindingTest::scale, round, from, to);
            assertScaled(round, from, to);
            from.set(0, 99);
            Updraft.run(RebindingTest::scale, round, from, to);
            assertScaled(round, from, to);
            Updraft.run(() -> addTo(from, to));
            assertScaled(round + 1, from, to);
        }
    }
}
