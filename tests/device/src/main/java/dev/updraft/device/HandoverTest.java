package dev.updraft.device;

import static dev.updraft.device.PlanKernels.planOf;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static uk.ac.manchester.tornado.api.enums.DataTransferMode.EVERY_EXECUTION;
import static uk.ac.manchester.tornado.api.enums.DataTransferMode.UNDER_DEMAND;

import dev.updraft.Bindings;
import dev.updraft.Updraft;
import java.util.List;
import org.junit.jupiter.api.Test;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.TornadoExecutionPlan;
import uk.ac.manchester.tornado.api.TornadoExecutionResult;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.common.TornadoDevice;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;

/** A plan that moves between a device and the JVM device carries on as if it had stayed. */
class HandoverTest {
    private static final int[] TABLE = new int[2];

    private final IntArray ones = IntArray.fromElements(1, 1);
    private final IntArray total = new IntArray(2);

    private TaskGraph accumulating(String name, int times) {
        TaskGraph graph = new TaskGraph(name).persistOnDevice(total);
        for (int task = 0; task < times; task++) {
            graph.task("t" + task, PlanKernels::accumulate, ones, total);
        }
        return graph;
    }

    @Test
    void aReductionKeepsItsStartThereAndBack() throws Exception {
        total.set(0, 10);
        TaskGraph graph =
                new TaskGraph("g").task("t", PlanKernels::sum, ones, total).transferToHost(EVERY_EXECUTION, total);
        try (var plan = planOf(graph)) {
            plan.execute();
            plan.withDevice(Updraft.jvmDevice()).execute();
            assertEquals(12, total.get(0));
            plan.freeDeviceMemory()
                    .withDevice(TornadoExecutionPlan.DEFAULT_DEVICE)
                    .execute();
            assertEquals(12, total.get(0));
            total.set(0, 20);
            plan.withDevice(Updraft.jvmDevice()).execute();
            assertEquals(22, total.get(0));
        }
    }

    @Test
    void anArrayThatIsReplacedJustThenMovesToo() throws Exception {
        try (var plan = planOf(accumulating("g", 1))) {
            for (TornadoDevice next : List.of(Updraft.jvmDevice(), TornadoExecutionPlan.DEFAULT_DEVICE)) {
                plan.execute();
                plan.execute(Bindings.of(total, new IntArray(2)));
                plan.withDevice(next);
            }
            TornadoExecutionResult result = plan.execute();
            assertEquals(0, total.get(0));
            result.transferToHost(total);
            assertEquals(3, total.get(0));
        }
    }

    @Test
    void aResultThatOnlyTheDeviceHadComesBackThroughItsConsumer() throws Exception {
        TaskGraph consumer = new TaskGraph("h")
                .consumeFromDevice(total)
                .task("t", PlanKernels::affine, total, new IntArray(2), 1)
                .transferToHost(EVERY_EXECUTION, total);
        try (var plan = new TornadoExecutionPlan(accumulating("g", 1).snapshot(), consumer.snapshot())) {
            plan.withGraph(0).execute();
            plan.withAllGraphs().withDevice(Updraft.jvmDevice()).withGraph(1).execute();
            assertArrayEquals(new int[] {1, 1}, total.toHeapArray());
        }
    }

    @Test
    void aConsumerStillSharesItsProducersCopyAfterEachMove() throws Exception {
        TaskGraph consumer =
                new TaskGraph("h").consumeFromDevice("g", total).task("t", PlanKernels::accumulate, ones, total);
        try (var plan = new TornadoExecutionPlan(accumulating("g", 1).snapshot(), consumer.snapshot())) {
            plan.execute();
            int expected = 2;
            for (TornadoDevice next : List.of(Updraft.jvmDevice(), TornadoExecutionPlan.DEFAULT_DEVICE)) {
                plan.withAllGraphs().withDevice(next).withGraph(0).execute();
                plan.withGraph(1).getPlanResult(0).transferToHost(total);
                assertEquals(++expected, total.get(0));
            }
        }
    }

    @Test
    void aConsumerThatMovesBackLeavesOtherGraphsCopiesAlone() throws Exception {
        TaskGraph consumer =
                new TaskGraph("i").consumeFromDevice(total).task("t", PlanKernels::accumulate, ones, total);
        try (var plan = new TornadoExecutionPlan(
                accumulating("g", 1).snapshot(), accumulating("h", 2).snapshot(), consumer.snapshot())) {
            plan.withDevice(Updraft.jvmDevice()).execute();
            plan.withGraph(1).execute();
            plan.withAllGraphs().withDevice(TornadoExecutionPlan.DEFAULT_DEVICE);
            plan.withGraph(0).execute().transferToHost(total);
            assertEquals(2, total.get(0));
        }
    }

    @Test
    void theGraphThatRanLastIsStillKnown() throws Exception {
        TaskGraph other = new TaskGraph("i").task("t", PlanKernels::affine, ones, new IntArray(2), 1);
        try (var plan = new TornadoExecutionPlan(
                accumulating("g", 1).snapshot(), accumulating("h", 2).snapshot(), other.snapshot())) {
            plan.execute();
            plan.withDevice(Updraft.jvmDevice()).withGraph(2).execute().transferToHost(total);
            assertArrayEquals(new int[] {2, 2}, total.toHeapArray());
        }
    }

    @Test
    void aFailureAfterTheMoveDoesNotBringBackTheHostsOldContents() throws Exception {
        TaskGraph graph = new TaskGraph("g")
                .transferToDevice(EVERY_EXECUTION, ones)
                .task("t", PlanKernels::divideInto, ones, total)
                .transferToHost(UNDER_DEMAND, total);
        try (var plan = planOf(graph)) {
            plan.execute();
            ones.set(1, 0);
            assertThrows(ArithmeticException.class, plan.withDevice(Updraft.jvmDevice())::execute);
            ones.set(1, 1);
            plan.execute().transferToHost(total);
            assertArrayEquals(new int[] {120, 120}, total.toHeapArray());
        }
    }

    private static final class Counter {
        final int[][] rows = new int[2][2];
        int steps;

        void step() {
            steps++;
            for (@Parallel int i = 0; i < 2; i++) {
                rows[i][i]++;
                TABLE[i]++;
            }
        }
    }

    @Test
    void fieldsRowsAndStaticArraysKeepTheirResults() throws Exception {
        var counter = new Counter();
        int before = TABLE[1];
        try (var plan = planOf(new TaskGraph("g").task("t", counter::step).persistOnDevice(counter))) {
            plan.execute();
            plan.withDevice(Updraft.jvmDevice()).execute().transferToHost(counter);
            assertEquals(2, counter.steps);
            assertArrayEquals(new int[][] {{2, 0}, {0, 2}}, counter.rows);
            assertEquals(before + 2, TABLE[1]);
        }
    }
}
