package dev.updraft.device;

import static dev.updraft.device.PlanKernels.ints;
import static dev.updraft.device.PlanKernels.planOf;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.TornadoExecutionPlan;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;

/** An exception that comes back from a device looks as if the caller's own thread had thrown it. */
class KernelExceptionTest {
    static final class OutOfRange extends RuntimeException {
        private static final long serialVersionUID = 1;

        OutOfRange(int value) {
            super("value " + value + " is out of range");
        }
    }

    static int checked(int value) {
        if (value > 500) {
            throw new OutOfRange(value);
        }
        return value;
    }

    static void copyChecked(IntArray in, IntArray out) {
        for (@Parallel int i = 0; i < in.getSize(); i++) {
            out.set(i, checked(in.get(i)));
        }
    }

    @Test
    void theFirstTaskToFailIsReportedWithItsMessageAndStack() throws Exception {
        IntArray in = ints(100, i -> i == 42 ? 777 : i);
        IntArray middle = new IntArray(100);
        TaskGraph graph = new TaskGraph("g")
                .task("first", KernelExceptionTest::copyChecked, in, middle)
                .task("second", PlanKernels::divideInto, middle, middle);
        OutOfRange expected = assertThrows(OutOfRange.class, () -> copyChecked(in, new IntArray(100)));
        try (TornadoExecutionPlan plan = planOf(graph)) {
            OutOfRange actual = assertThrows(OutOfRange.class, plan::execute);
            assertEquals(expected.getMessage(), actual.getMessage());
            assertEquals(topLines(expected), topLines(actual));
        }
    }

    private static List<String> topLines(Throwable thrown) {
        return Stream.of(thrown.getStackTrace())
                .limit(2)
                .map(frame -> frame.getFileName() + ":" + frame.getLineNumber())
                .toList();
    }
}
