package dev.updraft.jvm;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static uk.ac.manchester.tornado.api.enums.DataTransferMode.EVERY_EXECUTION;
import static uk.ac.manchester.tornado.api.enums.DataTransferMode.FIRST_EXECUTION;
import static uk.ac.manchester.tornado.api.enums.DataTransferMode.UNDER_DEMAND;

import dev.updraft.Updraft;
import org.junit.jupiter.api.Test;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.TornadoExecutionPlan;
import uk.ac.manchester.tornado.api.TornadoExecutionResult;
import uk.ac.manchester.tornado.api.common.TornadoFunctions.Task1;

/** No task can tell whether it was given the device's copy of an array. */
class StandInsTest {
    private static final int[] KNOWN = new int[2];

    private static TornadoExecutionPlan onJvm(TaskGraph graph) {
        return new TornadoExecutionPlan(graph.snapshot()).withDevice(Updraft.jvmDevice());
    }

    private static void assertLeaves(int[] expected, Task1<int[]> task) throws Exception {
        KNOWN[0] = 0;
        KNOWN[1] = 0;
        try (var plan = onJvm(new TaskGraph("g").task("t", task, KNOWN).transferToHost(EVERY_EXECUTION, KNOWN))) {
            plan.execute();
        }
        assertArrayEquals(expected, KNOWN);
    }

    @Test
    @SuppressWarnings("ReferenceEquality") // That is what is tested.
    void anArgumentIsTheArrayThatAFieldHolds() throws Exception {
        assertLeaves(new int[] {1, 0}, array -> array[0] = array == KNOWN ? 1 : 2);
        assertLeaves(new int[] {3, 3}, array -> {
            array[0] = 3;
            array[1] = KNOWN[0];
        });
    }

    private static void divide(int[] state, int[] divisor) {
        state[0]++;
        state[1] /= divisor[0];
    }

    @Test
    void aFailureLeavesTheCopyAsItWas() throws Exception {
        int[] state = {0, 100};
        int[] divisor = {2};
        try (var plan = onJvm(new TaskGraph("g")
                .transferToDevice(FIRST_EXECUTION, state)
                .transferToDevice(EVERY_EXECUTION, divisor)
                .task("t", StandInsTest::divide, state, divisor)
                .transferToHost(UNDER_DEMAND, state))) {
            plan.execute();
            divisor[0] = 0;
            assertThrows(ArithmeticException.class, plan::execute);
            divisor[0] = 5;
            TornadoExecutionResult result = plan.execute();
            assertArrayEquals(new int[] {0, 100}, state);
            result.transferToHost(state);
            assertArrayEquals(new int[] {2, 10}, state);
        }
    }
}
