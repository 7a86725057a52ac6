package dev.updraft.device;

import static dev.updraft.device.PlanKernels.affine;
import static dev.updraft.device.PlanKernels.affinePlan;
import static dev.updraft.device.PlanKernels.ints;
import static dev.updraft.device.PlanKernels.planOf;
import static dev.updraft.device.PlanKernels.tabulate;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static uk.ac.manchester.tornado.api.enums.DataTransferMode.EVERY_EXECUTION;
import static uk.ac.manchester.tornado.api.enums.DataTransferMode.FIRST_EXECUTION;
import static uk.ac.manchester.tornado.api.enums.DataTransferMode.UNDER_DEMAND;

import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import uk.ac.manchester.tornado.api.ImmutableTaskGraph;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.TornadoBackend;
import uk.ac.manchester.tornado.api.TornadoExecutionPlan;
import uk.ac.manchester.tornado.api.TornadoExecutionResult;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.common.TornadoDevice;
import uk.ac.manchester.tornado.api.exceptions.TornadoMemoryException;
import uk.ac.manchester.tornado.api.exceptions.TornadoRuntimeException;
import uk.ac.manchester.tornado.api.runtime.TornadoRuntimeProvider;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;

/** What stays on the device between executions, and which graph sees it. */
class ResidencyTest {
    private static final int SIZE = 300;

    static final class Swapper {
        IntArray current = ints(SIZE, i -> i);
        IntArray next = new IntArray(SIZE);
        int scale = 2;

        void step() {
            affine(current, next, scale);
        }
    }

    @Test
    void swappedFieldsKeepTheirDeviceContents() throws Exception {
        Swapper swapper = new Swapper();
        IntArray spare = new IntArray(SIZE);
        TaskGraph graph = new TaskGraph("g")
                .transferToDevice(FIRST_EXECUTION, swapper)
                .task("t", swapper::step)
                .transferToHost(UNDER_DEMAND, swapper);
        try (TornadoExecutionPlan plan = planOf(graph)) {
            IntArray first = swapper.next;
            plan.execute();
            swapper.next = spare;
            swapper.scale = 7;
            plan.execute();
            swapper.current = first;
            swapper.scale = 3;
            plan.execute().transferToHost(spare);
        }
        assertArrayEquals(tabulate(SIZE, i -> 3 * (2 * i + 1) + 1), spare.toHeapArray());
    }

    @Test
    void anInputThatAFieldHoldsAgainIsUploadedAgain() throws Exception {
        Swapper swapper = new Swapper();
        IntArray first = swapper.current;
        try (var plan =
                planOf(new TaskGraph("g").task("t", swapper::step).transferToHost(EVERY_EXECUTION, swapper.next))) {
            plan.execute();
            swapper.current = new IntArray(SIZE);
            plan.execute();
            first.init(10);
            swapper.current = first;
            plan.execute();
        }
        assertEquals(21, swapper.next.get(0));
    }

    @Test
    void aContainerOfAnySizeStandsForAllItsArrays() throws Exception {
        List<int[]> rows = Stream.generate(() -> new int[] {3}).limit(5000).toList();
        TaskGraph graph = new TaskGraph("g")
                .task("t", PlanKernels::affineOnHeap, rows.getFirst(), rows.getLast(), 2)
                .transferToHost(EVERY_EXECUTION, rows);
        try (TornadoExecutionPlan plan = planOf(graph)) {
            plan.execute();
        }
        assertArrayEquals(new int[] {7}, rows.getLast());
    }

    static final class Counter {
        int count;

        void increment() {
            count++;
        }

        void fill(IntArray out) {
            for (@Parallel int i = 0; i < out.getSize(); i++) {
                out.set(i, count);
            }
        }
    }

    @Test
    void aTaskSeesTheFieldThatAnEarlierOneWrote() throws Exception {
        Counter counter = new Counter();
        IntArray before = new IntArray(SIZE);
        IntArray after = new IntArray(SIZE);
        TaskGraph graph = new TaskGraph("g")
                .transferToDevice(EVERY_EXECUTION, counter)
                .task("before", counter::fill, before)
                .task("increment", counter::increment)
                .task("after", counter::fill, after)
                .transferToHost(EVERY_EXECUTION, counter, before, after);
        try (TornadoExecutionPlan plan = planOf(graph)) {
            plan.execute();
            counter.count += 10;
            plan.execute();
        }
        assertEquals(List.of(11, 12, 12), List.of(before.get(5), after.get(5), counter.count));
    }

    @Test
    void aConsumerTakesTheNamedProducersContentsOrElseTheLatest() throws Exception {
        IntArray in = ints(SIZE, i -> i);
        IntArray middle = new IntArray(SIZE);
        IntArray out = new IntArray(SIZE);
        ImmutableTaskGraph[] graphs = {
            new TaskGraph("two")
                    .task("t", PlanKernels::affine, in, middle, 2)
                    .persistOnDevice(middle)
                    .snapshot(),
            new TaskGraph("ten")
                    .task("t", PlanKernels::affine, in, middle, 10)
                    .persistOnDevice(middle)
                    .snapshot(),
            new TaskGraph("latest")
                    .consumeFromDevice(middle)
                    .task("t", PlanKernels::affine, middle, out, 1)
                    .transferToHost(EVERY_EXECUTION, out)
                    .snapshot(),
            new TaskGraph("named")
                    .consumeFromDevice("two", middle)
                    .task("t", PlanKernels::affine, middle, out, 1)
                    .transferToHost(EVERY_EXECUTION, out)
                    .snapshot()
        };
        try (TornadoExecutionPlan plan = new TornadoExecutionPlan(graphs)) {
            List<Integer> seen = new ArrayList<>();
            for (int graph : new int[] {0, 1, 2, 3, 0, 2, 1, 2}) {
                plan.withGraph(graph).execute();
                seen.add(out.get(1));
            }
            assertEquals(List.of(0, 0, 12, 4, 4, 4, 4, 12), seen);
        }
    }

    @Test
    void anArrayThatNoTaskReadsIsStillHandedOn() throws Exception {
        IntArray handed = ints(SIZE, _ -> 4);
        IntArray other = new IntArray(SIZE);
        IntArray out = new IntArray(SIZE);
        TaskGraph loader = new TaskGraph("loader")
                .transferToDevice(EVERY_EXECUTION, handed)
                .task("t", PlanKernels::accumulate, other, other)
                .persistOnDevice(handed);
        TaskGraph user = new TaskGraph("user")
                .consumeFromDevice("loader", handed)
                .task("t", PlanKernels::affine, handed, out, 1)
                .transferToHost(EVERY_EXECUTION, out);
        try (TornadoExecutionPlan plan = new TornadoExecutionPlan(loader.snapshot(), user.snapshot())) {
            for (int value = 5; value < 8; value++) {
                handed.init(value);
                plan.withGraph(0).execute();
                handed.init(-1);
                plan.withGraph(1).execute();
                assertEquals(value + 1, out.get(7));
            }
        }
    }

    @Test
    void aMappedRegionSharesItsSourcesMemory() throws Exception {
        IntArray ones = ints(SIZE, _ -> 1);
        IntArray whole = ints(SIZE, i -> i);
        IntArray part = new IntArray(10);
        TaskGraph first = new TaskGraph("a")
                .task("t", PlanKernels::accumulate, ones, whole)
                .persistOnDevice(whole);
        TaskGraph second = new TaskGraph("b")
                .transferToDevice(UNDER_DEMAND, part)
                .task("t", PlanKernels::accumulate, part, part)
                .transferToHost(EVERY_EXECUTION, part);
        try (TornadoExecutionPlan plan = new TornadoExecutionPlan(first.snapshot(), second.snapshot())) {
            plan.withGraph(0).execute();
            plan.mapOnDeviceMemoryRegion(part, whole, 21, 0, 1);
            plan.withGraph(1).execute();
            plan.withGraph(0).execute().transferToHost(whole);
        }
        assertArrayEquals(tabulate(10, i -> 2 * (22 + i)), part.toHeapArray());
        assertArrayEquals(tabulate(SIZE, i -> i >= 21 && i < 31 ? 2 * i + 3 : i + 2), whole.toHeapArray());
    }

    @Test
    void contentsThatTheHostHasAreRestoredAfterAFailure() throws Exception {
        IntArray divisors = ints(SIZE, _ -> 6);
        IntArray total = new IntArray(SIZE);
        try (TornadoExecutionPlan plan = planOf(dividing(divisors, total, EVERY_EXECUTION))) {
            plan.execute();
            divisors.set(SIZE - 1, 0);
            assertThrows(ArithmeticException.class, plan::execute);
            divisors.init(3);
            plan.execute();
        }
        assertArrayEquals(tabulate(SIZE, _ -> 30), total.toHeapArray());
    }

    @Test
    void contentsThatOnlyTheDeviceHadAreNotReadAfterAFailure() throws Exception {
        Oracle.assumeCompiled();
        IntArray divisors = ints(SIZE, _ -> 6);
        IntArray total = new IntArray(SIZE);
        try (TornadoExecutionPlan plan = planOf(dividing(divisors, total, UNDER_DEMAND))) {
            TornadoExecutionResult result = plan.execute();
            divisors.set(SIZE - 1, 0);
            assertThrows(ArithmeticException.class, plan::execute);
            divisors.init(3);
            String message =
                    assertThrows(TornadoRuntimeException.class, plan::execute).toString();
            assertTrue(message.contains("ArithmeticException"), message);
            assertThrows(TornadoRuntimeException.class, () -> result.transferToHost(total));
            plan.freeDeviceMemory();
            plan.execute().transferToHost(total);
        }
        assertArrayEquals(tabulate(SIZE, _ -> 20), total.toHeapArray());
    }

    private static TaskGraph dividing(IntArray divisors, IntArray total, int downloadMode) {
        return new TaskGraph("g")
                .transferToDevice(EVERY_EXECUTION, divisors)
                .transferToDevice(FIRST_EXECUTION, total)
                .task("t", PlanKernels::divideInto, divisors, total)
                .transferToHost(downloadMode, total);
    }

    @Test
    void dataFollowsItsTasksFromDeviceToDevice() throws Exception {
        TornadoBackend backend = TornadoRuntimeProvider.getTornadoRuntime().getBackend(0);
        TornadoDevice last = backend.getDevice(backend.getNumDevices() - 1);
        IntArray in = ints(SIZE, i -> i);
        IntArray total = new IntArray(SIZE);
        TaskGraph graph = new TaskGraph("g")
                .transferToDevice(FIRST_EXECUTION, in, total)
                .task("a", PlanKernels::accumulate, in, total)
                .task("b", PlanKernels::accumulate, total, total)
                .transferToHost(UNDER_DEMAND, total);
        try (TornadoExecutionPlan plan = planOf(graph)) {
            plan.execute();
            in.init(0);
            plan.withDevice("g.b", last).execute();
            plan.execute();
            plan.withDevice(last).execute().transferToHost(total);
        }
        assertArrayEquals(tabulate(SIZE, i -> 30 * i), total.toHeapArray());
    }

    @Test
    void memoryIsCountedLimitedAndFreed() throws Exception {
        IntArray in = ints(500_000, i -> i);
        IntArray out = new IntArray(500_000);
        try (TornadoExecutionPlan plan = affinePlan(in, out, 1)) {
            assertThrows(TornadoMemoryException.class, plan.withMemoryLimit("3MB")::execute);
            plan.withoutMemoryLimit().execute();
            assertEquals(2 * in.getNumBytesOfSegmentWithHeader(), plan.getCurrentDeviceMemoryUsage());
            plan.freeDeviceMemory();
            assertEquals(0, plan.getCurrentDeviceMemoryUsage());
        }
    }
}
