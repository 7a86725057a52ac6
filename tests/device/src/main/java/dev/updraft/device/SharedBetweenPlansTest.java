package dev.updraft.device;

import static dev.updraft.device.PlanKernels.ints;
import static dev.updraft.device.PlanKernels.planOf;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assumptions.assumeFalse;
import static uk.ac.manchester.tornado.api.enums.DataTransferMode.EVERY_EXECUTION;

import dev.updraft.Updraft;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import uk.ac.manchester.tornado.api.ImmutableTaskGraph;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.TornadoExecutionPlan;
import uk.ac.manchester.tornado.api.enums.TornadoVMBackendType;
import uk.ac.manchester.tornado.api.exceptions.TornadoRuntimeException;
import uk.ac.manchester.tornado.api.runtime.TornadoRuntimeProvider;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;

/** A graph may consume what a graph of another plan left on the device. */
class SharedBetweenPlansTest {
    private static final int SIZE = 50_000;

    private final IntArray weights = new IntArray(SIZE);
    private final IntArray out = new IntArray(SIZE);
    private final ImmutableTaskGraph producer = new TaskGraph("producer")
            .task("t", PlanKernels::accumulate, ints(SIZE, _ -> 1), weights)
            .persistOnDevice(weights)
            .snapshot();

    private TaskGraph reading() {
        return new TaskGraph("consumer")
                .task("t", PlanKernels::affine, weights, out, 10)
                .transferToHost(EVERY_EXECUTION, out);
    }

    private static void assumeADevice() {
        assumeFalse(TornadoRuntimeProvider.getTornadoRuntime().getBackendType(0) == TornadoVMBackendType.JAVA);
    }

    @ParameterizedTest
    @CsvSource({"false, false", "false, true", "true, false"})
    void aConsumerFollowsItsProducerAndOutlivesIt(boolean producesOnJvm, boolean consumesOnJvm) throws Exception {
        try (var second = planOf(reading().consumeFromDevice(producer, weights))) {
            try (var first = new TornadoExecutionPlan(producer)) {
                for (TornadoExecutionPlan plan : List.of(first, second)) {
                    if (plan == first ? producesOnJvm : consumesOnJvm) {
                        plan.withDevice(Updraft.jvmDevice());
                    }
                }
                for (int round = 1; round <= 3; round++) {
                    first.execute();
                    second.execute();
                    assertEquals(10 * round + 1, out.get(SIZE - 1));
                }
            }
            out.clear();
            second.execute();
            assertEquals(31, out.get(SIZE - 1));
        }
    }

    @Test
    void thereIsOneCopyWhichBothMayWrite() throws Exception {
        assumeADevice();
        TaskGraph doubling = new TaskGraph("consumer")
                .consumeFromDevice(producer, weights)
                .task("t", PlanKernels::accumulate, weights, weights)
                .persistOnDevice(weights);
        try (var first = new TornadoExecutionPlan(producer);
                var second = planOf(doubling)) {
            first.execute();
            second.execute();
            assertEquals(List.of(0L, 0), List.of(second.getCurrentDeviceMemoryUsage(), weights.get(7)));
            first.execute().transferToHost(weights);
            assertEquals(3, weights.get(7));
        }
    }

    @Test
    void aProducerInTheSamePlanNeedsNoOther() throws Exception {
        try (var plan = new TornadoExecutionPlan(
                producer, reading().consumeFromDevice(producer, weights).snapshot())) {
            plan.execute();
            assertEquals(11, out.get(0));
        }
    }

    @Test
    void aProducerThatHasNotRunIsNamed() throws Exception {
        try (var plan = planOf(reading().consumeFromDevice(producer, weights))) {
            String message =
                    assertThrows(TornadoRuntimeException.class, plan::execute).getMessage();
            assertTrue(message.contains("consumes from graph producer"), message);
        }
    }
}
