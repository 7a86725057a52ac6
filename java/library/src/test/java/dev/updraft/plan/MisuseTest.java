package dev.updraft.plan;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static uk.ac.manchester.tornado.api.enums.DataTransferMode.EVERY_EXECUTION;

import dev.updraft.Bindings;
import dev.updraft.Updraft;
import java.io.ByteArrayOutputStream;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.Executable;
import uk.ac.manchester.tornado.api.AccessorParameters;
import uk.ac.manchester.tornado.api.DataRange;
import uk.ac.manchester.tornado.api.GridScheduler;
import uk.ac.manchester.tornado.api.KernelContext;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.TornadoExecutionPlan;
import uk.ac.manchester.tornado.api.TornadoExecutionResult;
import uk.ac.manchester.tornado.api.WorkerGrid;
import uk.ac.manchester.tornado.api.WorkerGrid1D;
import uk.ac.manchester.tornado.api.common.LibraryTaskDescriptor;
import uk.ac.manchester.tornado.api.exceptions.TornadoBailoutRuntimeException;
import uk.ac.manchester.tornado.api.exceptions.TornadoRuntimeException;
import uk.ac.manchester.tornado.api.exceptions.TornadoTaskRuntimeException;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;

/** Each mistake is refused with words that say what to change. */
class MisuseTest {
    private final IntArray a = new IntArray(8);
    private final TaskGraph graph =
            new TaskGraph("g").task("t", MisuseTest::fill, a, 7).transferToHost(EVERY_EXECUTION, a);
    private final TornadoExecutionPlan plan =
            new TornadoExecutionPlan(graph.snapshot()).withDevice(Updraft.jvmDevice());

    private static void fill(IntArray out, int value) {
        out.init(value);
    }

    private static void refused(String advice, Executable mistake) {
        String message = assertThrows(TornadoRuntimeException.class, mistake).getMessage();
        assertTrue(message.contains(advice), message);
    }

    @Test
    void declarations() {
        refused("Allocate the array first", () -> graph.transferToDevice(EVERY_EXECUTION, a, null));
        refused("not a transfer mode", () -> graph.transferToDevice(7, a));
        refused("Return results in an array", () -> graph.transferToHost(EVERY_EXECUTION, 3));

        assertThrows(TornadoTaskRuntimeException.class, () -> graph.task("t", MisuseTest::fill, a, 1));
        refused("never set", () -> graph.prebuiltTask("p", "add", "add.cl", new AccessorParameters(1)));
    }

    @Test
    void plans() {
        refused("at least one graph", TornadoExecutionPlan::new);
        refused(
                "Put both graphs in one plan",
                () -> new TornadoExecutionPlan(
                        new TaskGraph("c").consumeFromDevice("p", a).snapshot()));
        TaskGraph library = new TaskGraph("l")
                .libraryTask(
                        "t",
                        x -> new LibraryTaskDescriptor().withLibrary("cublas").withFunction("sgemm"),
                        a);
        refused("cublas.sgemm", () -> new TornadoExecutionPlan(library.snapshot()));
        refused("no graph 1", () -> plan.withGraph(1));
        refused("Its tasks are g.t.", () -> plan.withDevice("t", Updraft.jvmDevice()));
        refused("KB, MB, GB or TB", () -> plan.withBatch("lots"));
        refused("and fit", () -> plan.mapOnDeviceMemoryRegion(new IntArray(4), a, 5, 0, 0));
    }

    @Test
    void grids() {
        WorkerGrid grid = new WorkerGrid1D(-1);
        refused("Its tasks are g.t.", () -> plan.withGridScheduler(new GridScheduler("G.T", grid)));
        refused("Give 1 for an unused axis", () -> grid.setLocalWork(8, 0, 0));
        refused(
                "Thread ids must lie between",
                () -> plan.withGridScheduler(new GridScheduler("g.t", grid)).execute());
    }

    @Test
    void results() throws Exception {
        TornadoExecutionResult result = plan.execute();
        refused("Pass it to a task", () -> result.transferToHost(new IntArray(8)));
        refused(
                "count elements, not bytes",
                () -> result.transferToHost(new DataRange(a).withOffset(4).withSize(16)));
        plan.close();
        plan.close();
        refused("call freeDeviceMemory() instead", plan::execute);
        refused("is closed", () -> result.transferToHost(a));
    }

    @Test
    void bindings() {
        refused("Name the plan's own object first", () -> plan.execute(Bindings.of(new IntArray(8), a)));
        refused("cannot be replaced by", () -> Bindings.<Object>of(a, new FloatArray(8)));
        refused("andArgument()", () -> Bindings.of(7, 8));
        refused("scalar of the same type", () -> plan.execute(Bindings.ofArgument("g.t", 1, 2f)));
        refused("no argument 2", () -> plan.execute(Bindings.ofArgument("g.t", 2, 2)));
        refused("Its tasks are g.t.", () -> plan.execute(Bindings.ofArgument("t", 1, 2)));
    }

    @Test
    void aPrebuiltKernelNeedsADriver() {
        TaskGraph prebuilt = new TaskGraph("p").prebuiltTask("t", "add", "add.cl", new AccessorParameters(0));
        var onJvm = new TornadoExecutionPlan(prebuilt.snapshot()).withDevice(Updraft.jvmDevice());
        assertTrue(assertThrows(TornadoBailoutRuntimeException.class, onJvm::execute)
                .getMessage()
                .contains("needs an OpenCL or CUDA driver"));
    }

    private static String notices(Runnable action) {
        Advice.ON_TRANSFERS.set(false);
        Advice.ON_GRIDS.set(false);
        PrintStream err = System.err;
        var text = new ByteArrayOutputStream();
        System.setErr(new PrintStream(text, true, StandardCharsets.UTF_8));
        try {
            action.run();
            action.run();
        } finally {
            System.setErr(err);
        }
        return text.toString(StandardCharsets.UTF_8);
    }

    @Test
    void aPlanWithNoResultIsPointedOutOnce() {
        TaskGraph forgetful = new TaskGraph("f").task("t", MisuseTest::fill, a, 7);
        String advice = notices(() -> new TornadoExecutionPlan(forgetful.snapshot()).withAllGraphs());
        assertTrue(advice.matches("\\[Updraft\\] Graph f has no transferToHost.*\\R"), advice);
        assertEquals(
                "", notices(() -> new TornadoExecutionPlan(forgetful.snapshot(), graph.snapshot()).withAllGraphs()));
    }

    @Test
    void aMissingOrMisspeltGridIsPointedOutOnce() {
        graph.task("kernel", context -> {}, new KernelContext());
        GridScheduler grids = new GridScheduler("g.t", new WorkerGrid1D(8));
        Runnable schedule = () -> new TornadoExecutionPlan(graph.snapshot())
                .withDevice(Updraft.jvmDevice())
                .withGridScheduler(grids)
                .execute();
        assertTrue(notices(schedule).matches(".*Task g.kernel .* one thread.*GridScheduler\\(\"g.kernel\".*\\R"));
        grids.addWorkerGrid("g.kernal", new WorkerGrid1D(8));
        String advice = notices(schedule);
        assertTrue(advice.matches(".*Task g.kernel .* one thread.*\\[g.kernal\\].\\R"), advice);
        grids.addWorkerGrid("g.kernel", new WorkerGrid1D(8));
        assertEquals("", notices(schedule));
    }
}
