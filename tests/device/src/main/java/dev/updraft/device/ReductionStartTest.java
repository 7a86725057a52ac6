package dev.updraft.device;

import static dev.updraft.device.PlanKernels.planOf;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static uk.ac.manchester.tornado.api.enums.DataTransferMode.EVERY_EXECUTION;

import dev.updraft.Bindings;
import org.junit.jupiter.api.Test;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.TornadoExecutionPlan;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.annotations.Reduce;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;

/** Whatever happens between two runs of a reduction, it starts from what the host last wrote. */
class ReductionStartTest {
    private final IntArray values = IntArray.fromElements(1, 2, 3);
    private final IntArray result = IntArray.fromElements(10, 100);

    private static void sumTwice(IntArray in, @Reduce IntArray sums) {
        for (@Parallel int i = 0; i < in.getSize(); i++) {
            sums.set(0, sums.get(0) + in.get(i));
            sums.set(1, sums.get(1) + in.get(i));
        }
    }

    private TornadoExecutionPlan executedOnce() {
        TornadoExecutionPlan plan = planOf(new TaskGraph("g")
                .task("t", ReductionStartTest::sumTwice, values, result)
                .transferToHost(EVERY_EXECUTION, result));
        plan.execute();
        return plan;
    }

    @Test
    void afterItsMemoryWasFreed() throws Exception {
        try (var plan = executedOnce()) {
            plan.freeDeviceMemory().execute();
            assertArrayEquals(new int[] {16, 106}, result.toHeapArray());
        }
    }

    @Test
    void afterAnotherArrayStoodInForItsResult() throws Exception {
        IntArray other = new IntArray(2);
        try (var plan = executedOnce()) {
            for (int round = 0; round < 2; round++) {
                plan.execute(Bindings.of(result, other));
                plan.execute();
            }
            assertArrayEquals(new int[] {16, 106}, result.toHeapArray());
            assertArrayEquals(new int[] {6, 6}, other.toHeapArray());
        }
    }

    @Test
    void afterTheHostWroteOnlyAnotherElement() throws Exception {
        try (var plan = executedOnce()) {
            result.set(1, 200);
            plan.execute();
            assertArrayEquals(new int[] {16, 206}, result.toHeapArray());
        }
    }
}
