package dev.updraft.plan;

import dev.updraft.devices.Machine;
import dev.updraft.engine.DeviceContents;
import dev.updraft.engine.Graph;
import dev.updraft.engine.Grid;
import dev.updraft.engine.Session;
import dev.updraft.engine.Task;
import dev.updraft.jvm.JvmEngine;
import dev.updraft.jvm.JvmSession;
import dev.updraft.jvm.ObjectGraph;
import dev.updraft.observe.Observer;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CopyOnWriteArrayList;
import org.jspecify.annotations.Nullable;
import uk.ac.manchester.tornado.api.WorkerGrid;
import uk.ac.manchester.tornado.api.exceptions.TornadoBailoutRuntimeException;
import uk.ac.manchester.tornado.api.exceptions.TornadoDeviceFP64NotSupported;
import uk.ac.manchester.tornado.api.exceptions.TornadoOutOfMemoryException;

/**
 * An engine's session, and what it has been told so far, so that a steady execution tells it nothing. One thread uses
 * a lane at a time. A plan has one, and more only while several threads run it on their own arrays.
 *
 * <p>While any task runs on the JVM device, the session is that device's, and a {@link Fallback} runs the other tasks.
 */
@SuppressWarnings("ReferenceEquality") // Graphs and settings are replaced whenever they change.
final class Lane {
    private final List<Member> members;
    private final Observer observer;
    private final Refusals refusals;
    private final Graph[] graphs;
    private final Grid[][] grids;
    private final boolean[] hasRun;
    private final List<Mapping> mappings = new CopyOnWriteArrayList<>();
    private @Nullable Session session;
    private @Nullable Configuration configuration;

    /** Null unless the session is the JVM device's. */
    private volatile @Nullable Fallback fallback;

    private volatile boolean fellBack;

    Lane(List<Member> members, Observer observer, Refusals refusals) {
        this.members = members;
        this.observer = observer;
        this.refusals = refusals;
        graphs = new Graph[members.size()];
        grids = new Grid[members.size()][];
        hasRun = new boolean[members.size()];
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

    /** Tells whether a task's device refused it last time. Any thread may ask. */
    boolean isRefused(int graph, int task) {
        Fallback current = fallback;
        return current != null && current.isRefused(graph, task);
    }

    /** Tells whether a fresh lane would run the plan as this one does. Any thread may ask. */
    boolean canBeDoubled() {
        return mappings.isEmpty() && !fellBack;
    }

    /** Executes, or only compiles, the selected graphs of {@code wanted}. */
    void run(Configuration wanted, Graph[] bound, int selection, boolean execute) {
        Session current = configured(wanted);
        int first = Math.max(selection, 0);
        int end = selection == Session.ALL_GRAPHS ? graphs.length : selection + 1;
        for (int graph = first; graph < end; graph++) {
            if (graphs[graph] != bound[graph]) {
                current.rebind(graph, bound[graph]);
                graphs[graph] = bound[graph];
            }
            refreshGrids(current, graph);
            if (execute && !hasRun[graph]) {
                hasRun[graph] = true;
                Advice.checkGrids(members, members.get(graph));
            }
        }
        long start = wanted.observed() ? System.nanoTime() : 0;
        Runnable flight = execute ? observer.beginExecution(graphs[first].name()) : null;
        try {
            // No graph runs unless all can. They then go one by one, since a kernel may yet give up while it runs.
            for (int graph = first; (!execute || (end - first > 1 && fallback == null)) && graph < end; graph++) {
                submit(wanted, graph, false);
            }
            for (int graph = first; execute && graph < end; graph++) {
                submit(wanted, graph, true);
            }
        } finally {
            if (flight != null) {
                flight.run();
            }
            if (wanted.observed() && session != null) {
                observer.report(wanted.subjects(this), selection, session, start, execute);
            }
        }
        // A plain call keeps nothing on a device, so it gains nothing by moving back.
        if (fellBack
                && !graphs[0].inferTransfers()
                && Objects.requireNonNull(fallback).takeRecovery()) {
            recover(wanted);
        }
    }

    private void submit(Configuration wanted, int graph, boolean execute) {
        Session current = configured(wanted);
        try {
            if (execute) {
                current.execute(graph);
            } else {
                current.compile(graph);
            }
        } catch (TornadoBailoutRuntimeException | TornadoDeviceFP64NotSupported refusal) {
            if (fallback != null) {
                throw refusal;
            }
            refusals.accept(
                    refusal, graphs[graph].tasks().stream().allMatch(task -> task.code() instanceof Task.Prebuilt));
            move(wanted, true);
            fellBack = true;
            Objects.requireNonNull(fallback).noteRefused(graph, execute);
            submit(wanted, graph, execute);
        }
    }

    /** Moves the data back to the devices, unless they take the tasks only one by one or have no room. */
    private void recover(Configuration wanted) {
        try {
            if (!wanted.usesJvm()) {
                move(wanted, false);
            }
            fellBack = false;
        } catch (TornadoBailoutRuntimeException | TornadoDeviceFP64NotSupported | TornadoOutOfMemoryException e) {
            fellBack = true;
        }
    }

    /** Reports a download that was asked for outside an execution. */
    void reportDownload(long start) {
        if (session != null && configuration != null && configuration.observed()) {
            observer.reportDownload(configuration.subjects(this), session, start);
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
        if (current == null || (wanted.usesJvm() && fallback == null)) {
            return move(wanted, wanted.usesJvm());
        }
        configure(current, fallback, wanted);
        configuration = wanted;
        if (fallback != null && !wanted.usesJvm() && !fellBack) {
            recover(wanted);
        }
        return Objects.requireNonNull(session);
    }

    private void configure(Session target, @Nullable Fallback offers, Configuration wanted) {
        for (int graph = 0; graph < graphs.length; graph++) {
            target.configure(graph, wanted.options().get(graph));
        }
        if (offers != null) {
            offers.configure(wanted);
        }
    }

    /** Opens a session, which carries on from the previous one. If that fails, the previous one stays. */
    private Session move(Configuration wanted, boolean toJvm) {
        Session previous = session;
        Fallback offers = toJvm ? new Fallback(graphs, grids, refusals) : null;
        // The data that lasts belongs to the plan's own arrays, whatever stands in for them just now.
        boolean carriesOn = previous != null && !graphs[0].inferTransfers();
        List<Graph> own =
                carriesOn ? members.stream().map(member -> member.graph).toList() : List.of(graphs);
        Session next = offers != null
                ? JvmEngine.INSTANCE.open(own, offers)
                : Machine.get().engineOf(wanted.firstDevice()).open(own);
        try {
            configure(next, offers, wanted);
            replay(next);
            if (previous != null && carriesOn) {
                handOver(previous, next, own);
            }
            for (int graph = 0; graph < graphs.length; graph++) {
                if (graphs[graph] != own.get(graph)) {
                    next.rebind(graph, graphs[graph]);
                }
            }
        } catch (RuntimeException e) {
            next.close();
            throw e;
        }
        close();
        session = next;
        fallback = offers;
        configuration = wanted;
        return next;
    }

    private void handOver(Session previous, Session next, List<Graph> own) {
        if (next instanceof JvmSession jvm) {
            jvm.takeOver((DeviceContents) previous);
        } else {
            ((JvmSession) previous).handOver((DeviceContents) next, own);
        }
        // The host holds the last result of a reduction, which the next session would take for its start.
        for (int graph = 0; graph < graphs.length; graph++) {
            for (Object array : ObjectGraph.arraysIn(own.get(graph).roots())) {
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

    void map(Configuration wanted, Mapping mapping) {
        mapping.applyTo(configured(wanted));
        mappings.removeIf(mapping::hasTargetOf);
        mappings.add(mapping);
    }

    void freeMemory(int selection) {
        if (session != null) {
            session.freeMemory(selection);
        }
        Fallback offers = fallback;
        if (offers != null) {
            offers.freeMemory();
        }
    }

    void close() {
        Session closing = session;
        Fallback offers = fallback;
        session = null;
        fallback = null;
        if (closing != null) {
            closing.close();
        }
        if (offers != null) {
            offers.close();
        }
    }
}
