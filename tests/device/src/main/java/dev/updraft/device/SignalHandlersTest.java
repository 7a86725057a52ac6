package dev.updraft.device;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.TornadoExecutionPlan;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.enums.DataTransferMode;

/** The JVM raises these exceptions from signals, so a driver that took over its handlers would abort it here. */
class SignalHandlersTest {
    private static void number(int[] values) {
        for (@Parallel int i = 0; i < values.length; i++) {
            values[i] = i;
        }
    }

    private static int lengthPer(int[] values, int divisor) {
        return values.length / divisor;
    }

    private static int descend(int depth) {
        return depth < 0 ? 0 : descend(depth + 1) + 1;
    }

    @Test
    void hardwareTrapsAreStillExceptionsAfterAKernelHasRun() throws Exception {
        int[] values = new int[8];
        try (var plan = new TornadoExecutionPlan(new TaskGraph("g")
                .task("t", SignalHandlersTest::number, values)
                .transferToHost(DataTransferMode.EVERY_EXECUTION, values)
                .snapshot())) {
            plan.execute();
        }
        assertEquals(7, values[7]);
        // Compiled code leaves its null checks to the hardware.
        assertEquals(
                400_000,
                IntStream.range(0, 100_000).map(i -> lengthPer(values, 2)).sum());
        assertThrows(NullPointerException.class, () -> lengthPer(null, 1));
        assertThrows(ArithmeticException.class, () -> lengthPer(values, 0));
        assertThrows(StackOverflowError.class, () -> descend(0));
    }
}
