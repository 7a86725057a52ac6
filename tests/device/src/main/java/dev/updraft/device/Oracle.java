package dev.updraft.device;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assumptions.assumeTrue;
import static uk.ac.manchester.tornado.api.enums.DataTransferMode.EVERY_EXECUTION;

import dev.updraft.Updraft;
import java.util.Arrays;
import java.util.function.Consumer;
import java.util.function.IntUnaryOperator;
import java.util.stream.IntStream;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.TornadoExecutionPlan;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.common.TornadoFunctions.Task;
import uk.ac.manchester.tornado.api.exceptions.TornadoBailoutRuntimeException;

/** Runs plain Java on the device and on the JVM, and compares the two. */
final class Oracle {
    static final int INPUTS = 200;

    private Oracle() {}

    static void map(IntUnaryOperator function, int[] inputs, int[] outputs) {
        for (@Parallel int i = 0; i < inputs.length; i++) {
            outputs[i] = function.applyAsInt(inputs[i]);
        }
    }

    /** Applies {@code function} to each input on the device. */
    static int[] onDevice(IntUnaryOperator function, int... inputs) {
        int[] outputs = new int[inputs.length];
        execute(new TaskGraph("s0")
                .task("t0", Oracle::map, function, inputs, outputs)
                .transferToHost(EVERY_EXECUTION, outputs));
        return outputs;
    }

    /** Runs {@code task} on the device, with {@code data} copied in and out. */
    static void onDevice(Task task, Object... data) {
        execute(graphOf(task, data));
    }

    /** Skips a test of the compiler's own behaviour where tasks run on the JVM device. */
    static void assumeCompiled() {
        long launches = Updraft.kernelLaunches();
        onDevice(x -> x, 0);
        assumeTrue(Updraft.kernelLaunches() > launches);
    }

    static TaskGraph graphOf(Task task, Object... data) {
        return new TaskGraph("s0")
                .transferToDevice(EVERY_EXECUTION, data)
                .task("t0", task)
                .transferToHost(EVERY_EXECUTION, data);
    }

    static void execute(TaskGraph graph) {
        var plan = new TornadoExecutionPlan(graph.snapshot());
        try {
            plan.execute();
        } finally {
            plan.freeDeviceMemory();
        }
    }

    /** Asserts that the device agrees with the JVM on the numbers below {@link #INPUTS}. */
    static void assertSameAsJvm(IntUnaryOperator function) {
        int[] inputs = IntStream.range(0, INPUTS).toArray();
        assertArrayEquals(Arrays.stream(inputs).map(function).toArray(), onDevice(function, inputs));
    }

    /** Asserts that the device throws the JVM's class of exception for {@code input}, and returns both. */
    static Throwable[] assertSameExceptionClass(IntUnaryOperator function, int input) {
        Throwable expected = assertThrows(Throwable.class, () -> function.applyAsInt(input));
        Throwable actual = assertThrows(Throwable.class, () -> onDevice(function, input));
        assertEquals(expected.getClass(), actual.getClass(), actual::toString);
        return new Throwable[] {expected, actual};
    }

    /** Asserts that the device throws the JVM's exception for {@code input}, with its message. */
    static void assertThrowsLikeJvm(IntUnaryOperator function, int input) {
        Throwable[] thrown = assertSameExceptionClass(function, input);
        assertEquals(thrown[0].getMessage(), thrown[1].getMessage());
    }

    /** Asserts that a task leaves the same in a new array of this length on the device as on the JVM. */
    static void assertFillsLikeJvm(int length, Consumer<long[]> task) {
        long[] expected = new long[length];
        long[] actual = new long[length];
        task.accept(expected);
        Updraft.run(() -> task.accept(actual));
        assertArrayEquals(expected, actual);
    }

    /** Asserts that a device does not take a task, or does not finish it, and names this cause. */
    static void assertBailsOut(String cause, Task task) {
        assumeCompiled();
        String message = String.valueOf(assertThrows(TornadoBailoutRuntimeException.class, () -> Updraft.run(task))
                .getMessage());
        assertTrue(message.contains(cause), message);
    }
}
