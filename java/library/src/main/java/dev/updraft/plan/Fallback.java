package dev.updraft.plan;

import dev.updraft.devices.Machine;
import dev.updraft.engine.Device;
import dev.updraft.engine.Graph;
import dev.updraft.engine.Grid;
import dev.updraft.engine.Session;
import dev.updraft.engine.Task;
import dev.updraft.jvm.JvmSession;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import uk.ac.manchester.tornado.api.exceptions.TornadoBailoutRuntimeException;
import uk.ac.manchester.tornado.api.exceptions.TornadoDeviceFP64NotSupported;

/**
 * Runs the tasks of a plan whose data is on the JVM device, each on its own device if that takes it. A task is offered
 * again at every execution, because a refusal may hang on one argument or field.
 */
@SuppressWarnings("ReferenceEquality") // Tasks, grids and settings are replaced whenever they change.
final class Fallback implements JvmSession.Elsewhere {
    /** After so many refusals in a row, an unchanged task is offered only now and then. */
    private static final int PATIENCE = 32;

    /** Offers then take at most one part in this many of the time. */
    private static final int OFFER_SHARE = 10;

    /** Each task has its own copies on the device, so only small ones are kept for next time. */
    private static final long KEPT_BYTES = 256L << 20;

    private final Graph[] graphs;
    private final Grid[][] grids;
    private final Refusals refusals;
    private final Slot[][] slots;
    private final List<Slot> all = new ArrayList<>();

    /** Has one graph for each task. */
    private @Nullable Session session;

    private @Nullable Configuration configuration;
    private boolean hasRecovered;

    /** What the session has been told of one task, and how the task has fared. */
    private static final class Slot {
        final int index;
        Task task;
        Grid grid = Grid.NONE;

        @Nullable
        Configuration configuration;

        volatile int refusalsInARow;
        long nextOffer;
        boolean isJustRefused;

        Slot(int index, Task task) {
            this.index = index;
            this.task = task;
        }
    }

    /** Takes a lane's arrays, which the lane keeps up to date. */
    Fallback(Graph[] graphs, Grid[][] grids, Refusals refusals) {
        this.graphs = graphs;
        this.grids = grids;
        this.refusals = refusals;
        slots = new Slot[graphs.length][];
        for (int graph = 0; graph < graphs.length; graph++) {
            int first = all.size();
            graphs[graph].tasks().forEach(task -> all.add(new Slot(all.size(), task)));
            slots[graph] = all.subList(first, all.size()).toArray(new Slot[0]);
        }
    }

    void configure(Configuration wanted) {
        configuration = wanted;
    }

    /** Notes that a graph has just been refused as a whole. If it has one task, that need not be offered again. */
    void noteRefused(int graph, boolean isExecuting) {
        if (slots[graph].length == 1) {
            slots[graph][0].isJustRefused = isExecuting;
            slots[graph][0].refusalsInARow = 1;
        }
    }

    /** Tells whether a task was refused when it was last offered. Any thread may ask. */
    boolean isRefused(int graph, int task) {
        return task < slots[graph].length && slots[graph][task].refusalsInARow > 0;
    }

    /** Tells, once, that the last task to be refused has since been taken. */
    boolean takeRecovery() {
        boolean recovered = hasRecovered && all.stream().allMatch(slot -> slot.refusalsInARow == 0);
        hasRecovered = false;
        return recovered;
    }

    @Override
    public boolean mayRun(int graph) {
        List<Device> devices =
                Objects.requireNonNull(configuration).subjects().get(graph).devices();
        return devices.stream().anyMatch(device -> device.id() >= 0);
    }

    @Override
    public boolean run(int graph, int position) {
        Configuration wanted = Objects.requireNonNull(configuration);
        Device device = wanted.subjects().get(graph).devices().get(position);
        Slot slot = slots[graph][position];
        Task task = graphs[graph].tasks().get(position);
        long start = System.nanoTime();
        boolean skips = slot.isJustRefused
                || (slot.refusalsInARow >= PATIENCE && task == slot.task && start - slot.nextOffer < 0);
        slot.isJustRefused = false;
        if (device.id() < 0 || skips) {
            return false;
        }
        Session current = session(device);
        if (slot.configuration != wanted) {
            current.configure(slot.index, wanted.options().get(graph).forOneTask(position));
            slot.configuration = wanted;
        }
        if (task != slot.task) {
            current.rebind(slot.index, Graph.call(graphs[graph].name(), task));
            slot.task = task;
        }
        if (grids[graph][position] != slot.grid) {
            current.setGrid(slot.index, 0, grids[graph][position]);
            slot.grid = grids[graph][position];
        }
        try {
            current.execute(slot.index);
            hasRecovered |= slot.refusalsInARow > 0;
            slot.refusalsInARow = 0;
            return true;
        } catch (TornadoBailoutRuntimeException | TornadoDeviceFP64NotSupported refusal) {
            refusals.accept(refusal, task.code() instanceof Task.Prebuilt);
            slot.refusalsInARow = Math.min(slot.refusalsInARow + 1, PATIENCE);
            slot.nextOffer = start + OFFER_SHARE * (System.nanoTime() - start);
            return false;
        } finally {
            if (current.memoryInUse() > KEPT_BYTES) {
                current.freeMemory(Session.ALL_GRAPHS);
            }
        }
    }

    private Session session(Device device) {
        Session current = session;
        if (current == null) {
            List<Graph> calls = new ArrayList<>();
            for (int graph = 0; graph < slots.length; graph++) {
                for (Slot slot : slots[graph]) {
                    calls.add(Graph.call(graphs[graph].name(), slot.task));
                }
            }
            current = Machine.get().engineOf(device).open(calls);
            session = current;
        }
        return current;
    }

    void freeMemory() {
        if (session != null) {
            session.freeMemory(Session.ALL_GRAPHS);
        }
    }

    void close() {
        if (session != null) {
            session.close();
        }
    }
}
