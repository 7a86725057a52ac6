package dev.updraft.bridge;

import dev.updraft.engine.DeviceContents;
import dev.updraft.engine.Event;
import dev.updraft.engine.Graph;
import dev.updraft.engine.Grid;
import dev.updraft.engine.Options;
import dev.updraft.engine.Routine;
import dev.updraft.engine.Session;
import dev.updraft.engine.Task;
import dev.updraft.memory.Elements;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.lang.ref.Cleaner;
import java.lang.ref.Reference;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.concurrent.atomic.AtomicInteger;
import org.jspecify.annotations.Nullable;
import uk.ac.manchester.tornado.api.exceptions.TornadoRuntimeException;

/**
 * A plan in the native library.
 *
 * <p>The library refers to the tasks' objects only weakly, and this session keeps them alive. A plan that its own
 * tasks lead back to can therefore be collected, and a cleaner then frees its memory.
 */
final class NativeSession implements Session, DeviceContents {
    private static final Pressure PRESSURE = new Pressure(128L << 20);

    private static final int IDLE = 0;
    private static final int BUSY = 1;
    private static final int CLOSED = 2;

    private final long handle;
    private final Cleaner.Cleanable cleanable;
    private final AtomicInteger state = new AtomicInteger(IDLE);
    private final Graph[] graphs;
    private final boolean anyGraphConsumes;
    private final Object[][] calls;
    private final Grid[][] grids;

    @SuppressWarnings("unused") // It keeps alive what the library refers to weakly.
    private final Set<Arrangement> arrangements;

    private record Closer(long handle) implements Runnable {
        @Override
        public void run() {
            Native.close(handle);
        }
    }

    private NativeSession(long handle, List<Graph> graphs, Set<Arrangement> arrangements) {
        this.arrangements = arrangements;
        this.handle = handle;
        this.cleanable = PRESSURE.register(this, new Closer(handle));
        this.graphs = graphs.toArray(new Graph[0]);
        this.calls = new Object[graphs.size()][];
        this.grids = new Grid[graphs.size()][];
        boolean consumes = false;
        for (Graph graph : graphs) {
            consumes |= !graph.consumed().isEmpty();
        }
        this.anyGraphConsumes = consumes;
    }

    /** Has the collector look for unreachable sessions, and closes them. */
    static void freeUnreachable() {
        PRESSURE.relieve();
    }

    static NativeSession open(List<Graph> graphs) {
        if (PRESSURE.isHigh(Native.heldByPlans())) {
            freeUnreachable();
        }
        String[] names = new String[graphs.size()];
        String[][] taskNames = new String[graphs.size()][];
        boolean[] inferTransfers = new boolean[graphs.size()];
        for (int index = 0; index < names.length; index++) {
            Graph graph = graphs.get(index);
            names[index] = graph.name();
            inferTransfers[index] = graph.inferTransfers();
            taskNames[index] = new String[graph.tasks().size()];
            for (int task = 0; task < taskNames[index].length; task++) {
                taskNames[index][task] = graph.tasks().get(task).name();
            }
        }
        Set<Arrangement> kept = new HashSet<>();
        NativeSession session = new NativeSession(Native.open(names, taskNames, inferTransfers, kept), graphs, kept);
        for (int index = 0; index < names.length; index++) {
            session.grids[index] = new Grid[taskNames[index].length];
            Arrays.fill(session.grids[index], Grid.NONE);
            session.rebind(index, graphs.get(index));
        }
        return session;
    }

    @Override
    public void rebind(int graph, Graph replacement) {
        List<Task> tasks = replacement.tasks();
        Object[] newCalls = new Object[2 * tasks.size()];
        for (int task = 0; task < tasks.size(); task++) {
            newCalls[2 * task] = tasks.get(task).code();
            newCalls[2 * task + 1] = tasks.get(task).arguments();
        }
        // A call that differs only in its scalars then needs no new layout.
        boolean keepsTransfers = calls[graph] != null && Transfers.areSame(graphs[graph], replacement);
        Transfers transfers = keepsTransfers ? null : new Transfers(replacement, anyGraphConsumes);
        enter();
        try {
            Native.bind(
                    handle,
                    graph,
                    newCalls,
                    transfers == null ? new int[0] : transfers.roles(),
                    transfers == null ? null : transfers.reaches());
            calls[graph] = newCalls;
            graphs[graph] = replacement;
            for (int task = 0; task < tasks.size(); task++) {
                if (tasks.get(task).code() instanceof Task.Prebuilt prebuilt) {
                    new PrebuiltCall(replacement.name(), tasks.get(task), prebuilt).bind(handle, graph, task);
                }
                Routine routine = tasks.get(task).routine();
                if (routine != null) {
                    bindLibrary(graph, task, routine);
                }
            }
        } finally {
            leave();
        }
    }

    private void bindLibrary(int graph, int task, Routine routine) {
        String[] names = routine.numbers().keySet().toArray(String[]::new);
        int[] values = Arrays.stream(names).mapToInt(routine.numbers()::get).toArray();
        Object[] arrays = routine.arrays().stream().map(Reach::array).toArray();
        Native.bindLibrary(handle, graph, task, routine.name(), names, values, arrays);
    }

    @Override
    public void configure(int graph, Options options) {
        int[] devices = new int[options.devices().size()];
        for (int task = 0; task < devices.length; task++) {
            devices[task] = options.devices().get(task);
        }
        boolean[] switches = {
            options.fma(),
            options.fastMath(),
            options.checks(),
            options.observed(),
            options.printKernel(),
            options.debug(),
            options.stoppable()
        };
        enter();
        try {
            Native.configure(
                    handle,
                    graph,
                    devices,
                    switches,
                    options.batchBytes(),
                    options.memoryLimit(),
                    options.compilerFlags());
        } finally {
            leave();
        }
    }

    @Override
    public void setGrid(int graph, int task, Grid grid) {
        long[] sizes = Arrays.copyOf(grid.global(), 9);
        System.arraycopy(grid.local(), 0, sizes, 3, 3);
        System.arraycopy(grid.offset(), 0, sizes, 6, 3);
        enter();
        try {
            Native.setGrid(handle, graph, task, grid.dimensions() == 0 ? null : sizes);
            grids[graph][task] = grid;
        } finally {
            leave();
        }
    }

    @Override
    public void compile(int graph) {
        enter();
        try {
            Native.compile(handle, graph);
        } finally {
            leave();
        }
    }

    @Override
    public void execute(int graph) {
        enter();
        try {
            Native.execute(handle, graph);
        } finally {
            leave();
        }
    }

    @Override
    public boolean download(int graph, Object object) {
        return downloadBytes(graph, object, 0, -1) || isArgument(graph, object);
    }

    @Override
    public boolean downloadRange(int graph, Object array, long offset, long count) {
        long size = Elements.sizeOf(((Elements) Reach.array(array)).type());
        return downloadBytes(graph, array, offset * size, (offset + count) * size) || isArgument(graph, array);
    }

    private boolean downloadBytes(int graph, Object object, long start, long end) {
        Object[] reach = Reach.of(object, 0);
        enter();
        try {
            return Native.download(handle, graph, reach, start, end);
        } finally {
            leave();
        }
    }

    /** An argument whose elements no kernel touches is not on the device, and the host has all there is. */
    @SuppressWarnings("ReferenceEquality") // Arguments are told apart by identity.
    private boolean isArgument(int graph, Object object) {
        for (int index = 0; index < graphs.length; index++) {
            for (Task task : graph == ALL_GRAPHS || graph == index ? graphs[index].tasks() : List.<Task>of()) {
                for (Object argument : task.arguments()) {
                    if (argument == object) {
                        return true;
                    }
                }
            }
        }
        return false;
    }

    @Override
    public @Nullable Contents copyContents(int graph, Object array, Object target) {
        enter();
        try {
            long[] facts = Native.copyContents(handle, graph, Reach.array(array), Reach.array(target));
            return facts == null ? null : new Contents(facts[0] != 0, facts[1]);
        } finally {
            leave();
        }
    }

    @Override
    public void downloadAllBut(List<Object> copied) {
        Object[] arrays = copied.stream().map(Reach::array).toArray();
        enter();
        try {
            Native.downloadAllBut(handle, arrays);
        } finally {
            leave();
        }
    }

    @Override
    public void upload(int graph, Object[] objects) {
        Object[] reach = Reach.of(objects, 0);
        enter();
        try {
            Native.upload(handle, graph, reach);
        } finally {
            leave();
        }
    }

    @Override
    public void uploadAll(int graph, List<Object> ahead) {
        Object[] arrays = ahead.stream().map(Reach::array).toArray();
        enter();
        try {
            Native.uploadAll(handle, graph, arrays);
        } finally {
            leave();
        }
    }

    @Override
    public @Nullable MemorySegment reductionStart(int graph, Object array) {
        enter();
        try {
            byte[] start = Native.reductionStart(handle, graph, Reach.array(array));
            return start == null ? null : MemorySegment.ofArray(start);
        } finally {
            leave();
        }
    }

    @Override
    public void setReductionStart(int graph, Object array, MemorySegment start) {
        enter();
        try {
            Native.setReductionStart(handle, graph, Reach.array(array), start.toArray(ValueLayout.JAVA_BYTE));
        } finally {
            leave();
        }
    }

    @Override
    public boolean isAhead(Object array) {
        enter();
        try {
            return Native.isAhead(handle, Reach.array(array));
        } finally {
            leave();
        }
    }

    private record NativeLoan(long handle) implements Loan {
        @Override
        public void end() {
            Native.endLoan(handle);
        }
    }

    @Override
    public @Nullable Loan lend(int graph, Object array, int device) {
        enter();
        try {
            long loan = Native.lend(handle, graph, Reach.array(array), device);
            return loan == 0 ? null : new NativeLoan(loan);
        } finally {
            leave();
        }
    }

    @Override
    public boolean borrow(int graph, Object array, Loan loan) {
        enter();
        try {
            return Native.borrow(handle, graph, Reach.array(array), ((NativeLoan) loan).handle());
        } finally {
            leave();
        }
    }

    @Override
    public void mapRegion(int sourceGraph, Object source, long offset, int targetGraph, Object target) {
        enter();
        try {
            Native.mapRegion(handle, sourceGraph, Reach.array(source), offset, targetGraph, Reach.array(target));
        } finally {
            leave();
        }
    }

    @Override
    public void freeMemory(int graph) {
        enter();
        try {
            Native.freeMemory(handle, graph);
        } finally {
            leave();
        }
    }

    @Override
    public long memoryInUse() {
        enter();
        try {
            return Native.memoryInUse(handle);
        } finally {
            leave();
        }
    }

    @Override
    public List<Event> drainEvents() {
        enter();
        try {
            return Events.decode(Native.drainEvents(handle), grids);
        } finally {
            leave();
        }
    }

    @Override
    public void close() {
        if (state.get() != CLOSED) {
            enter();
            state.set(CLOSED);
            cleanable.clean();
        }
    }

    /** The plan's lock keeps other threads out, but not a class initialiser that compiling the plan has started. */
    private void enter() {
        if (!state.compareAndSet(IDLE, BUSY)) {
            throw new TornadoRuntimeException(
                    state.get() == CLOSED
                            ? "The execution plan is closed"
                            : "An execution plan cannot be used by code that its own execution runs");
        }
    }

    @SuppressWarnings("ReachabilityFenceUsage") // It is always called from a finally block.
    private void leave() {
        state.setRelease(IDLE);
        Reference.reachabilityFence(this);
    }
}
