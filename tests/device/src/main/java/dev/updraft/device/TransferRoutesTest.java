package dev.updraft.device;

import static dev.updraft.device.PlanKernels.ints;
import static dev.updraft.device.PlanKernels.planOf;
import static dev.updraft.device.PlanKernels.startedWith;
import static dev.updraft.device.PlanKernels.tabulate;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static uk.ac.manchester.tornado.api.enums.DataTransferMode.EVERY_EXECUTION;
import static uk.ac.manchester.tornado.api.enums.DataTransferMode.FIRST_EXECUTION;
import static uk.ac.manchester.tornado.api.enums.DataTransferMode.UNDER_DEMAND;

import java.util.Arrays;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;
import uk.ac.manchester.tornado.api.DataRange;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.TornadoExecutionPlan;
import uk.ac.manchester.tornado.api.TornadoExecutionResult;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;

/** Every way in which an array can travel gives the same results, from the first execution to the replayed ones. */
class TransferRoutesTest {
    private static final int ROUNDS = 4;

    /** Sizes that are mapped, go through the mailbox, are registered, and are staged in pieces and overlapped. */
    static Stream<Arguments> routes() {
        return Stream.of(0, 1000, 20_001, 100_003, 2_200_001)
                .flatMap(size -> Stream.of(Arguments.of(size, true), Arguments.of(size, false)));
    }

    @ParameterizedTest
    @MethodSource("routes")
    void offHeapArraysTravelBothWays(int size, boolean shared) throws Exception {
        IntArray in = ints(size, i -> i);
        IntArray total = ints(size, i -> -i);
        IntArray out = new IntArray(size);
        TaskGraph graph = new TaskGraph("g")
                .transferToDevice(EVERY_EXECUTION, in, total)
                .task("a", PlanKernels::accumulate, in, total)
                .task("b", PlanKernels::affine, total, out, 3)
                .transferToHost(EVERY_EXECUTION, total, out);
        try (TornadoExecutionPlan plan = startedWith("updraft.memory.shared", shared, graph)) {
            for (int round = 1; round < ROUNDS; round++) {
                int step = round;
                in.init(step);
                total.getSegment().copyFrom(ints(size, i -> i).getSegment());
                plan.execute();
                assertArrayEquals(tabulate(size, i -> i + step), total.toHeapArray());
                assertArrayEquals(tabulate(size, i -> 3 * (i + step) + 1), out.toHeapArray());
            }
        }
    }

    @ParameterizedTest
    @MethodSource("routes")
    void heapArraysTravelBothWays(int size, boolean shared) throws Exception {
        int[] in = tabulate(size, i -> i);
        int[] out = new int[size];
        TaskGraph graph = new TaskGraph("g")
                .transferToDevice(EVERY_EXECUTION, in)
                .task("t", PlanKernels::affineOnHeap, in, out, 5)
                .transferToHost(EVERY_EXECUTION, out);
        try (TornadoExecutionPlan plan = startedWith("updraft.memory.shared", shared, graph)) {
            for (int round = 1; round < ROUNDS; round++) {
                int step = round;
                Arrays.setAll(in, i -> i - step);
                plan.execute();
                assertArrayEquals(tabulate(size, i -> 5 * (i - step) + 1), out);
            }
        }
    }

    @ParameterizedTest
    @MethodSource("routes")
    void aFailureLeavesTheHostsArraysAlone(int size, boolean shared) throws Exception {
        IntArray divisors = ints(size + 1, _ -> 6);
        IntArray total = new IntArray(size + 1);
        TaskGraph graph = new TaskGraph("g")
                .transferToDevice(EVERY_EXECUTION, divisors, total)
                .task("t", PlanKernels::divideInto, divisors, total)
                .transferToHost(EVERY_EXECUTION, total);
        try (TornadoExecutionPlan plan = startedWith("updraft.memory.shared", shared, graph)) {
            plan.execute();
            divisors.set(size, 0);
            assertThrows(ArithmeticException.class, plan::execute);
            assertArrayEquals(tabulate(size + 1, _ -> 20), total.toHeapArray());
            divisors.set(size, 6);
            plan.execute();
            assertArrayEquals(tabulate(size + 1, _ -> 30), total.toHeapArray());
        }
    }

    static void reverse(IntArray in, IntArray out) {
        for (@Parallel int i = 0; i < in.getSize(); i++) {
            out.set(out.getSize() - 2 - i, in.get(i));
        }
    }

    @Test
    void overlappedCopiesAreRightForAnyOrderOfAccess() throws Exception {
        int size = 2_200_001;
        IntArray in = ints(size, i -> i);
        IntArray out = new IntArray(size + 2);
        TaskGraph graph = new TaskGraph("g")
                .transferToDevice(EVERY_EXECUTION, in, out)
                .task("t", TransferRoutesTest::reverse, in, out)
                .transferToHost(EVERY_EXECUTION, out);
        try (TornadoExecutionPlan plan = startedWith("updraft.memory.shared", false, graph)) {
            out.init(-1);
            plan.execute();
        }
        assertArrayEquals(tabulate(size + 2, i -> i > size || i == 0 ? -1 : size - i), out.toHeapArray());
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void anArrayThatIsNotCopiedKeepsItsNeighbourWhole(boolean shared) throws Exception {
        IntArray a = ints(10, i -> i);
        IntArray kept = new IntArray(10);
        IntArray b = ints(10, _ -> 100);
        TaskGraph graph = new TaskGraph("g")
                .transferToDevice(EVERY_EXECUTION, a, b)
                .transferToDevice(FIRST_EXECUTION, kept)
                .task("a", PlanKernels::accumulate, a, kept)
                .task("b", PlanKernels::accumulate, b, kept)
                .transferToHost(UNDER_DEMAND, kept);
        try (TornadoExecutionPlan plan = startedWith("updraft.memory.shared", shared, graph)) {
            plan.execute().transferToHost(kept);
        }
        assertArrayEquals(tabulate(10, i -> 2 * i + 200), kept.toHeapArray());
    }

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void aReductionRestartsFromWhatTheHostLastWrote(boolean shared) throws Exception {
        IntArray in = ints(1000, _ -> 2);
        IntArray result = IntArray.fromElements(5);
        TaskGraph graph = new TaskGraph("g")
                .transferToDevice(FIRST_EXECUTION, in)
                .task("t", PlanKernels::sum, in, result)
                .transferToHost(EVERY_EXECUTION, result);
        try (TornadoExecutionPlan plan = startedWith("updraft.memory.shared", shared, graph)) {
            plan.execute();
            assertEquals(2005, result.get(0));
            result.set(0, 7);
            plan.execute();
            plan.execute();
            assertEquals(2007, result.get(0));
        }
    }

    @Test
    void aRangeComesBackAlone() throws Exception {
        IntArray out = new IntArray(100);
        IntArray in = ints(100, i -> i);
        TaskGraph graph =
                new TaskGraph("g").task("t", PlanKernels::affine, in, out, 2).persistOnDevice(out);
        try (TornadoExecutionPlan plan = planOf(graph)) {
            plan.execute().transferToHost(new DataRange(out).withOffset(10).withSize(5));
        }
        assertArrayEquals(tabulate(100, i -> i >= 10 && i < 15 ? 2 * i + 1 : 0), out.toHeapArray());
    }

    @Test
    void anIntermediateOfFusedTasksCanBeFetched() throws Exception {
        IntArray in = ints(5000, i -> i);
        IntArray middle = new IntArray(5000);
        IntArray out = new IntArray(5000);
        TaskGraph graph = new TaskGraph("g")
                .transferToDevice(EVERY_EXECUTION, in)
                .task("a", PlanKernels::affine, in, middle, 2)
                .task("b", PlanKernels::affine, middle, out, 3)
                .transferToHost(EVERY_EXECUTION, out);
        try (TornadoExecutionPlan plan = planOf(graph)) {
            TornadoExecutionResult result = plan.execute();
            in.init(0);
            out.init(0);
            result.transferToHost(middle);
            assertArrayEquals(tabulate(5000, i -> 2 * i + 1), middle.toHeapArray());
            assertArrayEquals(new int[5000], out.toHeapArray());
            plan.execute();
            assertArrayEquals(tabulate(5000, _ -> 4), out.toHeapArray());
        }
    }

    @Test
    void batchesGiveTheSameResultsInLessMemory() throws Exception {
        int size = 700_001;
        IntArray in = ints(size, i -> i);
        IntArray total = ints(size, _ -> 1);
        TaskGraph graph = new TaskGraph("g")
                .transferToDevice(FIRST_EXECUTION, in, total)
                .task("t", PlanKernels::accumulate, in, total)
                .transferToHost(UNDER_DEMAND, total);
        try (TornadoExecutionPlan plan = planOf(graph)) {
            plan.withBatch("1MB").withMemoryLimit("2MB").execute();
            assertEquals(1, total.get(size - 1));
            plan.execute().transferToHost(total);
        }
        assertArrayEquals(tabulate(size, i -> 2 * i + 1), total.toHeapArray());
    }
}
