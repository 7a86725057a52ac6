package dev.updraft.device;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assumptions.assumeTrue;
import static uk.ac.manchester.tornado.api.enums.DataTransferMode.EVERY_EXECUTION;
import static uk.ac.manchester.tornado.api.enums.DataTransferMode.FIRST_EXECUTION;
import static uk.ac.manchester.tornado.api.enums.DataTransferMode.UNDER_DEMAND;

import dev.updraft.Updraft;
import java.util.List;
import java.util.Locale;
import org.junit.jupiter.api.Test;
import uk.ac.manchester.tornado.api.DataRange;
import uk.ac.manchester.tornado.api.GridScheduler;
import uk.ac.manchester.tornado.api.ImmutableTaskGraph;
import uk.ac.manchester.tornado.api.KernelContext;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.TornadoExecutionPlan;
import uk.ac.manchester.tornado.api.TornadoExecutionResult;
import uk.ac.manchester.tornado.api.WorkerGrid;
import uk.ac.manchester.tornado.api.WorkerGrid1D;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.common.TornadoDevice;
import uk.ac.manchester.tornado.api.enums.TornadoVMBackendType;
import uk.ac.manchester.tornado.api.exceptions.TornadoBackendNotFound;
import uk.ac.manchester.tornado.api.exceptions.TornadoBailoutRuntimeException;
import uk.ac.manchester.tornado.api.exceptions.TornadoDeviceNotFound;
import uk.ac.manchester.tornado.api.exceptions.TornadoFailureException;
import uk.ac.manchester.tornado.api.exceptions.TornadoMemoryException;
import uk.ac.manchester.tornado.api.exceptions.TornadoRuntimeException;
import uk.ac.manchester.tornado.api.runtime.TornadoRuntimeProvider;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;

/** What a plan's methods promise, whichever engine runs it. */
class ExecutionPlanTest {
    private final IntArray a = IntArray.fromElements(1, 2, 3, 4, 5, 6);

    private static void twice(IntArray values) {
        for (@Parallel int i = 0; i < values.getSize(); i++) {
            values.set(i, 2 * values.get(i));
        }
    }

    private TaskGraph doubling(String name, int download) {
        return new TaskGraph(name)
                .transferToDevice(FIRST_EXECUTION, a)
                .task("t", ExecutionPlanTest::twice, a)
                .transferToHost(download, a);
    }

    @Test
    void aRangeBringsBackOnlyItsElements() throws Exception {
        try (var plan = new TornadoExecutionPlan(doubling("g", UNDER_DEMAND).snapshot())) {
            TornadoExecutionResult result =
                    plan.execute().transferToHost(new DataRange(a).withOffset(1).withSize(2));
            assertArrayEquals(new int[] {1, 4, 6, 4, 5, 6}, a.toHeapArray());
            result.transferToHost(new DataRange(a).withOffset(4));
            assertArrayEquals(new int[] {1, 4, 6, 4, 10, 12}, a.toHeapArray());
        }
    }

    @Test
    void aHandleKeepsItsGraphAndThePlanFollowsTheLastSelection() throws Exception {
        IntArray b = IntArray.fromElements(1);
        TaskGraph second =
                new TaskGraph("h").task("t", ExecutionPlanTest::twice, b).transferToHost(EVERY_EXECUTION, b);
        try (var plan = new TornadoExecutionPlan(doubling("g", EVERY_EXECUTION).snapshot(), second.snapshot())) {
            TornadoExecutionPlan all = plan.withAllGraphs();
            TornadoExecutionPlan first = plan.withGraph(0);
            plan.withGraph(1);
            first.withFMA().execute();
            assertEquals(List.of(2, 1), List.of(a.get(0), b.get(0)));
            plan.execute();
            assertEquals(List.of(2, 2), List.of(a.get(0), b.get(0)));
            all.execute();
            assertEquals(List.of(4, 4), List.of(a.get(0), b.get(0)));
        }
    }

    @Test
    void anArrayCanBeUploadedBetweenExecutions() throws Exception {
        try (var plan = new TornadoExecutionPlan(doubling("g", UNDER_DEMAND).snapshot())) {
            plan.transferToDevice(a);
            a.set(0, 50);
            plan.execute().transferToHost(a);
            assertEquals(2, a.get(0));
            a.set(0, 50);
            plan.transferToDevice(a).execute().transferToHost(a);
            assertEquals(100, a.get(0));
            a.set(0, 7);
            plan.transferToDevice(new IntArray(1)).transferToDevice().execute().transferToHost(a);
            assertEquals(14, a.get(0));
        }
    }

    @Test
    void warmUpExecutesAndPreCompilationDoesNot() throws Exception {
        try (var plan = new TornadoExecutionPlan(doubling("g", EVERY_EXECUTION).snapshot())) {
            plan.withPreCompilation();
            assertEquals(1, a.get(0));
            plan.withWarmUpIterations(3);
            assertEquals(8, a.get(0));
        }
    }

    @Test
    void freedMemoryMakesTheNextExecutionAFirstOne() throws Exception {
        try (var plan = new TornadoExecutionPlan(doubling("g", UNDER_DEMAND).snapshot())) {
            plan.execute();
            assertEquals(a.getNumBytesOfSegmentWithHeader(), plan.getCurrentDeviceMemoryUsage());
            assertEquals(0, plan.freeDeviceMemory().getCurrentDeviceMemoryUsage());
            plan.execute().transferToHost(a);
            assertEquals(2, a.get(0));
        }
    }

    @Test
    void cleaningADeviceFailsAPrecompiledPlanOnce() throws Exception {
        try (var plan = new TornadoExecutionPlan(doubling("g", EVERY_EXECUTION).snapshot())) {
            plan.withPreCompilation().execute();
            plan.getDevice(0).clean();
            assertThrows(TornadoFailureException.class, plan::execute);
            plan.execute();
            assertEquals(4, a.get(0));
        }
    }

    @Test
    void aMappedRegionShowsAnotherGraphsArray() throws Exception {
        IntArray row = new IntArray(2);
        TaskGraph second = new TaskGraph("row")
                .transferToDevice(UNDER_DEMAND, row)
                .task("t", ExecutionPlanTest::twice, row)
                .transferToHost(EVERY_EXECUTION, row);
        try (var plan = new TornadoExecutionPlan(doubling("whole", UNDER_DEMAND).snapshot(), second.snapshot())) {
            TornadoExecutionResult first = plan.withGraph(0).execute();
            plan.mapOnDeviceMemoryRegion(row, a, 3, 0, 1);
            plan.withGraph(1).execute();
            assertArrayEquals(new int[] {16, 20}, row.toHeapArray());
            first.transferToHost(a);
            assertArrayEquals(new int[] {2, 4, 6, 16, 20, 12}, a.toHeapArray());
        }
    }

    @Test
    void theMemoryLimitCanBeLifted() throws Exception {
        IntArray large = new IntArray(300_000);
        large.init(1);
        TaskGraph graph =
                new TaskGraph("g").task("t", ExecutionPlanTest::twice, large).transferToHost(EVERY_EXECUTION, large);
        try (var plan = new TornadoExecutionPlan(graph.snapshot())) {
            assertThrows(TornadoMemoryException.class, plan.withMemoryLimit("1MB")::execute);
            plan.withoutMemoryLimit().execute();
            assertEquals(2, large.get(299_999));
        }
    }

    @Test
    void gridsAreReadAtEveryExecution() throws Exception {
        IntArray counts = new IntArray(8);
        TaskGraph graph = new TaskGraph("g")
                .task(
                        "t",
                        (context, out) -> out.set(context.globalIdx, out.get(context.globalIdx) + 1),
                        new KernelContext(),
                        counts)
                .transferToHost(EVERY_EXECUTION, counts);
        WorkerGrid grid = new WorkerGrid1D(2);
        try (var plan = new TornadoExecutionPlan(graph.snapshot())) {
            plan.withGridScheduler(new GridScheduler("g.t", grid)).execute();
            grid.setGlobalWork(6, 1, 1);
            plan.execute();
        }
        assertArrayEquals(new int[] {2, 2, 1, 1, 1, 1, 0, 0}, counts.toHeapArray());
    }

    private static void spell(IntArray values) {
        for (@Parallel int i = 0; i < values.getSize(); i++) {
            values.set(
                    i, String.format(Locale.ROOT, "%d%n", values.get(i)).strip().length());
        }
    }

    private ImmutableTaskGraph[] withRefusedSecondGraph() {
        assumeTrue(
                TornadoExecutionPlan.DEFAULT_DEVICE.getTornadoVMBackend() != TornadoVMBackendType.JAVA,
                "The JVM device refuses nothing");
        TaskGraph refused = new TaskGraph("second")
                .consumeFromDevice("first", a)
                .task("t", ExecutionPlanTest::spell, a)
                .transferToHost(EVERY_EXECUTION, a);
        return new ImmutableTaskGraph[] {doubling("first", UNDER_DEMAND).snapshot(), refused.snapshot()};
    }

    @Test
    void aFallbackSaysWhyOnceAndKeepsWhatIsOnTheDevice() throws Exception {
        try (var plan = Console.planWith("tornado.recover.bailout", "True", withRefusedSecondGraph())) {
            plan.withGraph(0).execute();
            String notices = Console.during(() -> plan.withGraph(1).execute()).err();
            assertArrayEquals(new int[] {1, 1, 1, 1, 2, 2}, a.toHeapArray());
            assertEquals(1, notices.lines().count(), notices);
            assertTrue(notices.contains("[Bailout]") && notices.contains("ExecutionPlanTest.java:"), notices);
            assertEquals("", Console.during(plan::execute).err());
            assertEquals(TornadoExecutionPlan.DEFAULT_DEVICE, plan.getDevice(0));
            assertEquals(Updraft.jvmDevice(), plan.getDevice(1));
        }
    }

    @Test
    void withFallbackOffARefusalChangesNothing() throws Exception {
        try (var plan = Console.planWith("tornado.recover.bailout", "false", withRefusedSecondGraph())) {
            assertThrows(TornadoBailoutRuntimeException.class, plan::execute);
            plan.withGraph(0).execute().transferToHost(a);
            assertEquals(2, a.get(0));
        }
    }

    @Test
    void dataMovesWithAPlanToTheJvmDevice() throws Exception {
        try (var plan = new TornadoExecutionPlan(doubling("g", UNDER_DEMAND).snapshot())) {
            plan.execute();
            plan.withDevice(Updraft.jvmDevice()).execute().transferToHost(a);
            assertEquals(4, a.get(0));
        }
    }

    @Test
    void aFailureLosesOnlyWhatTheHostNeverHad() throws Exception {
        Oracle.assumeCompiled();
        IntArray divisors = IntArray.fromElements(1, 1, 1, 1, 1, 0);
        TaskGraph graph = new TaskGraph("g")
                .transferToDevice(EVERY_EXECUTION, divisors)
                .task(
                        "t",
                        (values, by) -> {
                            for (@Parallel int i = 0; i < values.getSize(); i++) {
                                values.set(i, 2 * values.get(i) / by.get(i));
                            }
                        },
                        a,
                        divisors)
                .persistOnDevice(a);
        try (var plan = new TornadoExecutionPlan(graph.snapshot())) {
            assertThrows(ArithmeticException.class, plan::execute);
            divisors.set(5, 1);
            TornadoExecutionResult result = plan.execute().transferToHost(a);
            assertArrayEquals(new int[] {2, 4, 6, 8, 10, 12}, a.toHeapArray());
            plan.execute();
            divisors.set(5, 0);
            assertThrows(ArithmeticException.class, plan::execute);
            assertThrows(TornadoRuntimeException.class, () -> result.transferToHost(a));
        }
    }

    @Test
    void devicesKnowTheirIndices() {
        TornadoDevice device = TornadoRuntimeProvider.getTornadoRuntime().getDefaultDevice();
        assertEquals(device, TornadoExecutionPlan.DEFAULT_DEVICE);
        assertEquals(
                device,
                TornadoExecutionPlan.getDevice(
                        device.getBackendIndex(), device.getDeviceContext().getDeviceIndex()));
        assertThrows(TornadoBackendNotFound.class, () -> TornadoExecutionPlan.getDevice(100, 0));
        assertThrows(TornadoDeviceNotFound.class, () -> TornadoExecutionPlan.getDevice(0, 100));
    }
}
