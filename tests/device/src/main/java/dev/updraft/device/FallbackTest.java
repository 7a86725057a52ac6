package dev.updraft.device;

import static dev.updraft.device.PlanKernels.ints;
import static dev.updraft.device.PlanKernels.tabulate;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertSame;
import static uk.ac.manchester.tornado.api.enums.DataTransferMode.EVERY_EXECUTION;
import static uk.ac.manchester.tornado.api.enums.DataTransferMode.FIRST_EXECUTION;

import dev.updraft.DeviceScope;
import dev.updraft.Updraft;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import uk.ac.manchester.tornado.api.GridScheduler;
import uk.ac.manchester.tornado.api.KernelContext;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.TornadoExecutionPlan;
import uk.ac.manchester.tornado.api.WorkerGrid;
import uk.ac.manchester.tornado.api.WorkerGrid1D;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.enums.ProfilerMode;
import uk.ac.manchester.tornado.api.enums.TornadoDeviceType;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;

/** A task that falls back runs on the program's own objects, and takes no other task or call with it. */
class FallbackTest {
    private static final int SIZE = 100;
    private static final String FLAG = "tornado.recover.bailout";
    private String flagBefore;

    @BeforeEach
    void allowFallbacks() {
        flagBefore = System.setProperty(FLAG, "true");
    }

    @AfterEach
    void restoreFlag() {
        System.getProperties().compute(FLAG, (_, _) -> flagBefore);
    }

    private static final class Job {
        final IntArray values = new IntArray(SIZE);
        final long[] untouched = new long[1];
        boolean isVerbose;
        Object kept;

        void step() {
            if (isVerbose) {
                System.out.print("");
            }
            increment();
        }

        void increment() {
            for (@Parallel int i = 0; i < SIZE; i++) {
                values.set(i, values.get(i) + 1);
            }
        }
    }

    /** Returns how many tasks an action ran on the JVM device. */
    private static long onJvm(Runnable action) {
        long before = Updraft.jvmTaskRuns();
        Console.during(action);
        return Updraft.jvmTaskRuns() - before;
    }

    private static void scramble(long[] state, int rounds) {
        long x = state[0];
        for (int i = 0; i < rounds; i++) {
            x ^= x << 13;
            x ^= x >>> 7;
            x ^= x << 17;
        }
        state[0] = x;
    }

    @Test
    void heavySequentialWorkLeavesAGpuAndLightWorkStays() {
        Oracle.assumeCompiled();
        boolean isGpu = TornadoExecutionPlan.getDevice(0, 0).getDeviceType() == TornadoDeviceType.GPU;
        for (int rounds : new int[] {1000, 30_000_000, 1000}) {
            long[] state = {rounds};
            long[] expected = {rounds};
            scramble(expected, rounds);
            assertEquals(isGpu && rounds > 1000 ? 1 : 0, onJvm(() -> Updraft.run(() -> scramble(state, rounds))));
            assertArrayEquals(expected, state);
        }
    }

    @Test
    void objectsKeepTheirIdentity() {
        Job job = new Job();
        int[] array = new int[1];
        Map<Job, Integer> gains = new HashMap<>(Map.of(job, 7));
        onJvm(() -> Updraft.run(() -> {
            System.out.print("");
            synchronized (job) {
                job.notifyAll();
            }
            array[0] = gains.getOrDefault(job, 1);
            job.kept = array;
        }));
        assertEquals(7, array[0]);
        assertSame(array, job.kept);
    }

    @Test
    void anArrayThatTheTaskDoesNotUseIsLeftAlone() throws Exception {
        Job job = new Job();
        TaskGraph graph = new TaskGraph("g")
                .transferToDevice(FIRST_EXECUTION, job)
                .task("t", job::increment)
                .transferToHost(EVERY_EXECUTION, job);
        try (var plan = new TornadoExecutionPlan(graph.snapshot()).withDevice(Updraft.jvmDevice())) {
            plan.execute();
            job.untouched[0] = 5;
            plan.execute();
            assertEquals(List.of(2, 5L), List.of(job.values.get(0), job.untouched[0]));
        }
    }

    @Test
    void theNextCallGoesToTheDeviceAgain() {
        Oracle.assumeCompiled();
        Job job = new Job();
        List<Long> runs = new ArrayList<>();
        for (boolean isVerbose : new boolean[] {false, true, false, true, true, false}) {
            job.isVerbose = isVerbose;
            runs.add(onJvm(() -> Updraft.run(job::step)));
        }
        assertEquals(List.of(0L, 1L, 0L, 1L, 1L, 0L), runs);
        assertEquals(6, job.values.get(9));
    }

    @Test
    void theOtherTasksStayOnTheDeviceAndTheDataReturnsToIt() throws Exception {
        Oracle.assumeCompiled();
        Job job = new Job();
        IntArray tens = ints(SIZE, _ -> 10);
        TaskGraph graph = new TaskGraph("g")
                .task("before", PlanKernels::accumulate, tens, job.values)
                .task("step", job::step)
                .task("after", PlanKernels::accumulate, tens, job.values)
                .persistOnDevice(job.values);
        try (var plan = new TornadoExecutionPlan(graph.snapshot()).withProfiler(ProfilerMode.SILENT)) {
            List<Long> runs = new ArrayList<>();
            for (boolean isVerbose : new boolean[] {false, true, true, false, false}) {
                job.isVerbose = isVerbose;
                runs.add(onJvm(plan::execute));
                tens.init(-1);
            }
            assertEquals(List.of(0L, 1L, 1L, 0L, 0L), runs);
            assertEquals(0, job.values.get(0));
            long launches = Updraft.kernelLaunches();
            plan.withoutProfiler().execute().transferToHost(job.values);
            assertEquals(launches + 1, Updraft.kernelLaunches(), "only a graph that is whole on the device is fused");
            assertArrayEquals(tabulate(SIZE, _ -> 6 * 21), job.values.toHeapArray());
        }
    }

    private static int descend(int depth) {
        return depth == 0 ? 0 : 1 + descend(depth - 1);
    }

    private static void addDepths(int[] depths, IntArray totals) {
        for (@Parallel int i = 0; i < SIZE; i++) {
            totals.set(i, totals.get(i) + descend(depths[i]));
        }
    }

    @Test
    void aKernelThatGivesUpHalfWayCostsNothingThatOnlyTheDeviceHad() throws Exception {
        Oracle.assumeCompiled();
        int[] depths = tabulate(SIZE, _ -> 1);
        IntArray totals = new IntArray(SIZE);
        TaskGraph first = new TaskGraph("first")
                .task("t", PlanKernels::accumulate, ints(SIZE, _ -> 10), totals)
                .persistOnDevice(totals);
        TaskGraph second = new TaskGraph("second")
                .consumeFromDevice("first", totals)
                .transferToDevice(EVERY_EXECUTION, depths)
                .task("t", FallbackTest::addDepths, depths, totals);
        try (var plan = new TornadoExecutionPlan(first.snapshot(), second.snapshot())) {
            List<Long> runs = new ArrayList<>();
            for (int depth : new int[] {1, 1000, 1, 1}) {
                depths[SIZE - 1] = depth;
                runs.add(onJvm(plan::execute));
            }
            assertEquals(List.of(0L, 1L, 0L, 0L), runs);
            plan.getPlanResult(0).transferToHost(totals);
        }
        assertArrayEquals(tabulate(SIZE, i -> i < SIZE - 1 ? 44 : 1043), totals.toHeapArray());
    }

    @Test
    void aScopeHandsItsArraysToACallThatFallsBack() {
        Job job = new Job();
        try (DeviceScope _ = Updraft.keep(job.values)) {
            for (boolean isVerbose : new boolean[] {false, true, false}) {
                job.isVerbose = isVerbose;
                onJvm(() -> Updraft.run(job::step));
            }
        }
        assertEquals(3, job.values.get(0));
    }

    @Test
    void oneTaskCanBePlacedOnTheJvmDevice() throws Exception {
        Oracle.assumeCompiled();
        Job job = new Job();
        TaskGraph graph =
                new TaskGraph("g").task("a", job::step).task("b", job::step).persistOnDevice(job.values);
        try (var plan = new TornadoExecutionPlan(graph.snapshot())) {
            assertEquals(1, onJvm(plan.withDevice("g.b", Updraft.jvmDevice())::execute));
            assertEquals(0, onJvm(plan.withDevice(TornadoExecutionPlan.DEFAULT_DEVICE)::execute));
            plan.getPlanResult(0).transferToHost(job.values);
            assertEquals(4, job.values.get(0));
        }
    }

    private static final class Grouped {
        final KernelContext context = new KernelContext();
        final int[] ids = new int[1024];

        void number() {
            ids[context.globalIdx] = context.groupIdx;
        }
    }

    @Test
    void aContextInAFieldShowsEachThreadAndIsThenZeroAgain() throws Exception {
        Grouped grouped = new Grouped();
        WorkerGrid grid = new WorkerGrid1D(1024);
        grid.setLocalWork(4, 1, 1);
        TaskGraph graph = new TaskGraph("g").task("t", grouped::number).transferToHost(EVERY_EXECUTION, grouped.ids);
        try (var plan = new TornadoExecutionPlan(graph.snapshot())) {
            plan.withDevice(Updraft.jvmDevice())
                    .withGridScheduler(new GridScheduler("g.t", grid))
                    .execute();
        }
        assertArrayEquals(tabulate(1024, i -> i / 4), grouped.ids);
        assertEquals(0, grouped.context.globalIdx);
    }
}
