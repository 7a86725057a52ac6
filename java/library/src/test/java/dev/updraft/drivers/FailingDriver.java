package dev.updraft.drivers;

import static java.lang.foreign.ValueLayout.JAVA_BOOLEAN;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static uk.ac.manchester.tornado.api.enums.DataTransferMode.EVERY_EXECUTION;

import dev.updraft.DeviceLostException;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.SymbolLookup;
import java.lang.invoke.MethodHandle;
import java.util.Arrays;
import java.util.stream.IntStream;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.TornadoExecutionPlan;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.common.TornadoDevice;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;

/**
 * Has the Level Zero test driver fail each call of a plan in turn, with the status named by the argument. The kernels
 * are not idempotent, so an effect that is lost or repeated shows.
 */
final class FailingDriver {
    private static final int EXECUTIONS = 3;

    private static final MethodHandle FAIL_AFTER =
            function("updraft_test_driver_fail_after", FunctionDescriptor.of(JAVA_BOOLEAN, JAVA_LONG, JAVA_INT));
    private static final MethodHandle LIVE_OBJECTS =
            function("updraft_test_driver_live_objects", FunctionDescriptor.of(JAVA_LONG));

    enum Status {
        DEVICE_LOST(0x70000001),
        OUT_OF_DEVICE_MEMORY(0x70000003),
        UNKNOWN(0x7ffffffe);

        final int code;

        Status(int code) {
            this.code = code;
        }
    }

    private FailingDriver() {}

    @SuppressWarnings("restricted") // The driver is the test's own.
    private static MethodHandle function(String name, FunctionDescriptor type) {
        SymbolLookup driver = SymbolLookup.libraryLookup(System.getenv("ZE_ENABLE_ALT_DRIVERS"), Arena.global());
        return Linker.nativeLinker().downcallHandle(driver.find(name).orElseThrow(), type);
    }

    private static void increment(IntArray large, int[] small) {
        for (@Parallel int i = 0; i < large.getSize(); i++) {
            large.set(i, large.get(i) + 1);
        }
        for (@Parallel int i = 0; i < small.length; i++) {
            small[i]++;
        }
    }

    public static void main(String[] args) throws Throwable {
        Status status = Status.valueOf(args[0]);
        // The first plan meets its failure while the device is starting and the kernels are being built.
        int failures = sweep(status, false);
        if (status != Status.DEVICE_LOST) {
            failures += sweep(status, true);
        }
        System.out.println("survived " + (failures > 0 ? "failures" : "nothing"));
    }

    /** Returns how many plans threw. */
    private static int sweep(Status status, boolean warm) throws Throwable {
        long objects = (long) LIVE_OBJECTS.invoke();
        TornadoDevice device = TornadoExecutionPlan.getDevice(0, 0);
        device.getDeviceName();
        int failures = 0;
        for (long calls = Long.getLong("first", 0); ; calls++) {
            FAIL_AFTER.invoke(calls, status.code);
            RuntimeException failure = runPlan(device);
            boolean neverFailed = (boolean) FAIL_AFTER.invoke(-1L, 0);
            if (failure != null) {
                failures++;
                String message = failure.getMessage();
                require(message.contains("Test driver on") && message.contains(status.name()), failure.toString());
            }
            if (warm || status == Status.DEVICE_LOST) {
                RuntimeException next = runPlan(device);
                if (status == Status.DEVICE_LOST) {
                    require(
                            next instanceof DeviceLostException
                                    && next.getMessage().contains("is gone"),
                            "after the loss: " + next);
                    return failures;
                }
                require(next == null, "the plan after failing call " + calls + ": " + next);
                require((long) LIVE_OBJECTS.invoke() <= objects, "a leak after failing call " + calls);
            }
            if (neverFailed) {
                return failures;
            }
        }
    }

    /** Checks the arrays after each execution, and returns what one threw, if any did. */
    private static RuntimeException runPlan(TornadoDevice device) throws Exception {
        var large = new IntArray(100_000);
        int[] small = new int[10];
        try (var plan = new TornadoExecutionPlan(new TaskGraph("s")
                .transferToDevice(EVERY_EXECUTION, large, small)
                .task("t", FailingDriver::increment, large, small)
                .transferToHost(EVERY_EXECUTION, large, small)
                .snapshot())) {
            // The default moves off a device that has been lost.
            plan.withDevice(device);
            for (int done = 0; done < EXECUTIONS; done++) {
                try {
                    plan.execute();
                } catch (RuntimeException failure) {
                    require(
                            allAre(done, large, small) || failure.getMessage().contains("download"),
                            "after " + failure);
                    return failure;
                }
                require(allAre(done + 1, large, small), "an execution was lost or repeated");
            }
        }
        return null;
    }

    private static boolean allAre(int expected, IntArray large, int[] small) {
        return IntStream.concat(Arrays.stream(large.toHeapArray()), Arrays.stream(small))
                .allMatch(x -> x == expected);
    }

    private static void require(boolean condition, String otherwise) {
        if (!condition) {
            throw new AssertionError(otherwise);
        }
    }
}
