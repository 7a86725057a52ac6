package dev.updraft.plan;

import dev.updraft.devices.Machine;
import dev.updraft.engine.Device;
import dev.updraft.engine.DeviceContents;
import dev.updraft.engine.Engine;
import dev.updraft.engine.Graph;
import dev.updraft.engine.Grid;
import dev.updraft.engine.Log;
import dev.updraft.engine.Session;
import dev.updraft.engine.Task;
import dev.updraft.jvm.JvmEngine;
import dev.updraft.jvm.ObjectGraph;
import dev.updraft.observe.Observer;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import org.jspecify.annotations.Nullable;
import uk.ac.manchester.tornado.api.WorkerGrid;
import uk.ac.manchester.tornado.api.exceptions.TornadoBailoutRuntimeException;
import uk.ac.manchester.tornado.api.exceptions.TornadoDeviceFP64NotSupported;
import uk.ac.manchester.tornado.api.exceptions.TornadoRuntimeException;

/**
 * An engine's session, and what it has been told so far, so that a steady execution tells it nothing. One thread uses
 * a lane at a time. A plan has one, and more only while several threads run it on their own arrays.
 */
@SuppressWarnings("ReferenceEquality") // Graphs and settings are replaced whenever they change.
final class Lane {
    private final List<Member> members;
    private final Observer observer;
    private final boolean mayFallBack;
    private final Graph[] graphs;
    private final Grid[][] grids;
    private final List<Mapping> mappings = new CopyOnWriteArrayList<>();
    private @Nullable Session session;
    private @Nullable Configuration configuration;
    private boolean onJvm;
    private volatile boolean fellBack;

    Lane(List<Member> members, Observer observer, boolean mayFallBack) {
        this.members = members;
        this.observer = observer;
        this.mayFallBack = mayFallBack;
        graphs = new Graph[members.size()];
        grids = new Grid[members.size()][];
        for (int graph = 0; graph < graphs.length; graph++) {
            graphs[graph] = members.get(graph).graph;
            grids[graph] = new Grid[graphs[graph].tasks().size()];
            Arrays.fill(grids[graph], Grid.NONE);
        }
    }

    /** Returns the session, if anything has needed one yet. */
    @Nullable
    Session session() {
        return session;
    }

    boolean fellBack() {
        return fellBack;
    }

    /** Tells whether a fresh lane would run the plan as this one does. Any thread may ask. */
    boolean canBeDoubled() {
        return mappings.isEmpty() && !fellBack;
    }

    /** Executes, or only compiles, the selected graphs of {@code wanted}. */
    void run(Configuration wanted, Graph[] bound, int selection, boolean execute) {
        Session current = configured(wanted);
        int end = selection == Session.ALL_GRAPHS ? graphs.length : selection + 1;
        for (int graph = Math.max(selection, 0); graph < end; graph++) {
            if (graphs[graph] != bound[graph]) {
                current.rebind(graph, bound[graph]);
                graphs[graph] = bound[graph];
            }
            refreshGrids(current, graph);
        }
        try {
            submit(current, wanted, selection, execute);
        } catch (TornadoBailoutRuntimeException | TornadoDeviceFP64NotSupported refusal) {
            if (onJvm || !mayFallBack || hasPrebuiltTask()) {
                throw refusal;
            }
            Log.notice("[Bailout] Running on the JVM instead. " + refusal.getMessage());
            fellBack = true;
            configuration = null;
            submit(configured(wanted), wanted, selection, execute);
        }
    }

    private void submit(Session current, Configuration wanted, int selection, boolean execute) {
        long start = wanted.observed() ? System.nanoTime() : 0;
        Runnable flight = execute ? observer.beginExecution(graphs[Math.max(selection, 0)].name()) : null;
        try {
            if (execute) {
                current.execute(selection);
            } else {
                current.compile(selection);
            }
        } finally {
            if (flight != null) {
                flight.run();
            }
            if (wanted.observed()) {
                observer.report(wanted.subjects(fellBack), selection, current, start, execute);
            }
        }
    }

    /** Reports a download that was asked for outside an execution. */
    void reportDownload(long start) {
        if (session != null && configuration != null && configuration.observed()) {
            observer.reportDownload(configuration.subjects(fellBack), session, start);
        }
    }

    private void refreshGrids(Session current, int graph) {
        Member member = members.get(graph);
        Grid[] known = grids[graph];
        for (int task = 0; task < known.length; task++) {
            WorkerGrid grid = member.grid(task);
            if (!Grids.same(known[task], grid)) {
                Grid frozen = Grids.freeze(grid, member.taskNames.get(task));
                current.setGrid(graph, task, frozen);
                known[task] = frozen;
            }
        }
    }

    private Session configured(Configuration wanted) {
        Session current = session;
        if (current != null && configuration == wanted) {
            return current;
        }
        Device device = fellBack ? JvmEngine.device() : wanted.firstDevice();
        boolean jvm = device.id() < 0;
        if (current == null || jvm != onJvm) {
            current = move(Machine.get().engineOf(device), jvm);
        }
        for (int graph = 0; graph < graphs.length; graph++) {
            current.configure(graph, wanted.options().get(graph));
        }
        if (configuration == null) {
            replay(current);
        }
        configuration = wanted;
        return current;
    }

    /** Opens a session, which takes over from the previous one if there is one. */
    private Session move(Engine engine, boolean jvm) {
        Session previous = session;
        if (previous != null && !jvm && previous.memoryInUse() > 0) {
            throw new TornadoRuntimeException("The plan's data is on the JVM device, and cannot move to another."
                    + " Fetch what you need with transferToHost(), then call freeDeviceMemory().");
        }
        Session next = previous instanceof DeviceContents contents
                ? JvmEngine.takeOver(List.of(graphs), contents)
                : engine.open(List.of(graphs));
        if (previous != null) {
            handOverReductions(previous, next);
        }
        session = next;
        configuration = null;
        onJvm = jvm;
        if (previous != null) {
            previous.close();
        }
        return next;
    }

    /** The host holds the last result of a reduction, which the next session would take for its start. */
    private void handOverReductions(Session previous, Session next) {
        for (int graph = 0; graph < graphs.length; graph++) {
            for (Object array : ObjectGraph.arraysIn(graphs[graph].roots())) {
                MemorySegment start = previous.reductionStart(graph, array);
                if (start != null) {
                    next.setReductionStart(graph, array, start);
                }
            }
        }
    }

    private void replay(Session current) {
        for (int graph = 0; graph < grids.length; graph++) {
            for (int task = 0; task < grids[graph].length; task++) {
                if (grids[graph][task] != Grid.NONE) {
                    current.setGrid(graph, task, grids[graph][task]);
                }
            }
        }
        for (Mapping mapping : mappings) {
            mapping.applyTo(current);
        }
    }

    private boolean hasPrebuiltTask() {
        for (Graph graph : graphs) {
            for (Task task : graph.tasks()) {
                if (task.code() instanceof Task.Prebuilt) {
                    return true;
                }
            }
        }
        return false;
    }

    void map(Configuration wanted, Mapping mapping) {
        mapping.applyTo(configured(wanted));
        mappings.removeIf(mapping::hasTargetOf);
        mappings.add(mapping);
    }

    void freeMemory(int selection) {
        if (session != null) {
            session.freeMemory(selection);
        }
    }

    void close() {
        Session closing = session;
        session = null;
        if (closing != null) {
            closing.close();
        }
    }
}
