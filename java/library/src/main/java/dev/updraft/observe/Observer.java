package dev.updraft.observe;

import dev.updraft.config.Flags;
import dev.updraft.engine.Event;
import dev.updraft.engine.Log;
import dev.updraft.engine.Session;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.InvalidPathException;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import jdk.jfr.FlightRecorder;
import org.jspecify.annotations.Nullable;
import uk.ac.manchester.tornado.api.enums.ProfilerMode;

/** Hands one plan's events to whoever wants them. While no one does, the engine records none. Thread-safe. */
public final class Observer {
    /** Bounds the log of a plan that is profiled for ever. */
    private static final int LOGGED_ENTRIES = 1000;

    /**
     * Timing each task and copy stops them being fused and overlapped. Servers record all the time, so JFR alone gets
     * that detail only for so many executions of a plan.
     */
    private static final int FLIGHT_DETAIL = 100;

    private static final boolean HAS_JFR =
            ModuleLayer.boot().findModule("jdk.jfr").isPresent();

    private final @Nullable String timeline = Timeline.file();
    private final Deque<String> log = new ArrayDeque<>();
    private @Nullable String dumpFile = Flags.path("tornado.profiler.dump.dir");
    private volatile @Nullable ProfilerMode profiler;
    private final AtomicInteger flightDetailLeft = new AtomicInteger(FLIGHT_DETAIL);
    private Profile last = Profile.EMPTY;

    /** What pre-compilation did, which counts towards the next execution. */
    private List<Event> pending = List.of();

    /** Creates an observer as the system properties ask. */
    public Observer() {
        if (Flags.isOn("tornado.profiler", false)) {
            profiler = Flags.isOn("tornado.log.profiler", false) ? ProfilerMode.SILENT : ProfilerMode.CONSOLE;
        }
    }

    /** Tells whether every graph should record events. This is asked before each execution. */
    public boolean wantsEvents() {
        return profiler != null || timeline != null || (flightDetailLeft.get() > 0 && isFlightRecording());
    }

    /** Starts timing an execution for JFR. Returns what ends it, or null if nothing is being recorded. */
    public @Nullable Runnable beginExecution(String graph) {
        return isFlightRecording() ? FlightEvents.beginExecution(graph) : null;
    }

    private static boolean isFlightRecording() {
        return HAS_JFR && FlightRecorder.isInitialized() && FlightEvents.isRecording();
    }

    /** Switches the profiler on, or off if null is given. */
    public synchronized void setProfiler(@Nullable ProfilerMode mode) {
        profiler = mode;
        if (mode == null) {
            last = Profile.EMPTY;
        }
    }

    /** Returns the profiler's mode, or null if it is off. */
    public @Nullable ProfilerMode profiler() {
        return profiler;
    }

    /** Returns the profile of the last execution. */
    public synchronized Profile last() {
        return last;
    }

    /** Returns the JSON of recent executions. */
    public synchronized String log() {
        return String.join("", log);
    }

    /** Forgets what the profiler has measured. */
    public synchronized void clear() {
        last = Profile.EMPTY;
        pending = List.of();
        log.clear();
    }

    /** Takes the events of an execution, or else of a compilation, that began at {@code start} and has just ended. */
    public synchronized void report(
            List<Subject> graphs, int selection, Session session, long start, boolean executed) {
        long total = System.nanoTime() - start;
        List<Event> events = publish(graphs, session, start);
        if (profiler == null) {
            return;
        }
        List<Event> all = joined(pending, events);
        pending = executed ? List.of() : all;
        last = new Profile(all, total, session.memoryInUse());
        for (int graph = 0; executed && graph < graphs.size(); graph++) {
            if (selection == Session.ALL_GRAPHS || selection == graph) {
                emit(Reports.execution(graphs.get(graph), last.ofGraph(graph)));
            }
        }
    }

    /** Takes the events of a download that was asked for after an execution, and adds them to its profile. */
    public synchronized void reportDownload(List<Subject> graphs, Session session, long start) {
        List<Event> events = publish(graphs, session, start);
        if (profiler != null && !events.isEmpty()) {
            last = new Profile(joined(last.events(), events), last.total(), last.memory());
            emit(Reports.download(graphs.get(events.getFirst().graph()), new Profile(events, 0, 0)));
        }
    }

    private static List<Event> joined(List<Event> earlier, List<Event> later) {
        List<Event> all = new ArrayList<>(earlier);
        all.addAll(later);
        return all;
    }

    private List<Event> publish(List<Subject> graphs, Session session, long start) {
        List<Event> events = session.drainEvents();
        boolean flightRecording = isFlightRecording();
        for (Event event : events) {
            Subject graph = graphs.get(event.graph());
            if (graph.threadInfo() && event.kind() == Event.Kind.LAUNCH) {
                System.out.println(Reports.threadInfo(graph, event));
            }
            if (flightRecording) {
                FlightEvents.commit(graph, event);
            }
        }
        if (flightRecording && flightDetailLeft.get() > 0) {
            flightDetailLeft.decrementAndGet();
        }
        if (timeline != null) {
            Timeline.record(timeline, graphs, events, start);
        }
        return events;
    }

    private void emit(String json) {
        if (log.size() == LOGGED_ENTRIES) {
            log.removeFirst();
        }
        log.addLast(json);
        if (dumpFile != null) {
            try {
                Files.writeString(Path.of(dumpFile), json, StandardOpenOption.CREATE, StandardOpenOption.APPEND);
            } catch (IOException | InvalidPathException e) {
                Log.notice("-Dtornado.profiler.dump.dir must name a file that can be written: " + e);
                dumpFile = null;
            }
        } else if (profiler == ProfilerMode.CONSOLE) {
            System.out.print(json);
        }
    }
}
