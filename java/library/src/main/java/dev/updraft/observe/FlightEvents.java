package dev.updraft.observe;

import dev.updraft.engine.Event;
import java.util.Locale;
import jdk.jfr.Category;
import jdk.jfr.DataAmount;
import jdk.jfr.Description;
import jdk.jfr.Label;
import jdk.jfr.Name;
import jdk.jfr.StackTrace;
import jdk.jfr.Timespan;

/** Events for JDK Flight Recorder. The steps of an execution are committed when it ends, with their own time in a field. */
@SuppressWarnings("UnusedVariable") // The recorder reads the fields.
final class FlightEvents {
    private static final Compile COMPILE = new Compile();
    private static final Transfer TRANSFER = new Transfer();
    private static final Execution EXECUTION = new Execution();
    private static final Launch LAUNCH = new Launch();

    private FlightEvents() {}

    @Category("Updraft")
    @StackTrace(false)
    abstract static class Step extends jdk.jfr.Event {
        @Label("Task")
        String task = "";

        @Label("Device")
        String device = "";

        @Label("Time")
        @Description("By the device's clock for transfers and launches")
        @Timespan
        long time;
    }

    @Name("dev.updraft.Compile")
    @Label("Kernel Compilation")
    static final class Compile extends Step {
        @Label("Method")
        String method = "";

        @Label("Stage")
        String stage = "";
    }

    @Name("dev.updraft.Transfer")
    @Label("Device Transfer")
    static final class Transfer extends Step {
        @Label("To Device")
        boolean toDevice;

        @Label("Size")
        @DataAmount
        long bytes;
    }

    @Name("dev.updraft.Launch")
    @Label("Kernel Launch")
    static final class Launch extends Step {
        @Label("Method")
        String method = "";

        @Label("Threads")
        long threads;
    }

    @Name("dev.updraft.Execution")
    @Label("Plan Execution")
    @Category("Updraft")
    @StackTrace(false)
    static final class Execution extends jdk.jfr.Event {
        @Label("First Graph")
        String graph = "";
    }

    static Runnable beginExecution(String graph) {
        Execution execution = new Execution();
        execution.graph = graph;
        execution.begin();
        return execution::commit;
    }

    static boolean isRecording() {
        return EXECUTION.isEnabled() || COMPILE.isEnabled() || TRANSFER.isEnabled() || LAUNCH.isEnabled();
    }

    static void commit(Subject graph, Event event) {
        switch (event.kind()) {
            case COMPILE, EMIT, BUILD -> {
                Compile compile = new Compile();
                compile.method = event.label();
                compile.stage = event.kind().name().toLowerCase(Locale.ROOT);
                commit(compile, graph, event);
            }
            case UPLOAD, DOWNLOAD -> {
                Transfer transfer = new Transfer();
                transfer.toDevice = event.kind() == Event.Kind.UPLOAD;
                transfer.bytes = event.bytes();
                commit(transfer, graph, event);
            }
            case LAUNCH -> {
                Launch launch = new Launch();
                long[] global = event.grid().global();
                launch.method = event.label();
                launch.threads = global[0] * global[1] * global[2];
                commit(launch, graph, event);
            }
            case ALLOCATE -> {}
        }
    }

    private static void commit(Step step, Subject graph, Event event) {
        step.task = graph.ownerOf(event);
        step.device = graph.deviceNameOf(event);
        step.time = event.duration();
        step.commit();
    }
}
