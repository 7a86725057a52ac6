package dev.updraft.plan;

import dev.updraft.Bindings;
import dev.updraft.devices.DeviceHandle;
import dev.updraft.devices.Tenant;
import dev.updraft.engine.Device;
import dev.updraft.engine.DeviceContents;
import dev.updraft.engine.Graph;
import dev.updraft.engine.Session;
import dev.updraft.engine.Stop;
import dev.updraft.engine.Task;
import dev.updraft.jvm.JvmEngine;
import dev.updraft.observe.Observer;
import java.time.Duration;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import uk.ac.manchester.tornado.api.GridScheduler;
import uk.ac.manchester.tornado.api.common.TornadoDevice;
import uk.ac.manchester.tornado.api.enums.ProfilerMode;
import uk.ac.manchester.tornado.api.enums.TornadoVMBackendType;
import uk.ac.manchester.tornado.api.exceptions.TornadoFailureException;
import uk.ac.manchester.tornado.api.exceptions.TornadoRuntimeException;

/**
 * The state behind a {@code TornadoExecutionPlan}, whose methods document these. Thread-safe. What is {@code selected}
 * is the index of a graph, or {@link Session#ALL_GRAPHS}.
 */
public final class Plan extends Tenant {
    private final Members members;
    private final Graph[] graphs;
    private final Observer observer = new Observer();
    private final Lanes lanes;
    private final AtomicLong executions = new AtomicLong();
    private final Lender[] lenders;
    private final List<Borrowing> borrowings;

    /** Counts the executions and uploads that may have changed what other plans consume. */
    private final AtomicLong changes = new AtomicLong();

    /** Guards the members' settings and the main lane. Not a monitor, so that waiting virtual threads unmount. */
    private final ReentrantLock lock = new ReentrantLock();

    private volatile @Nullable AsyncQueue queue;

    /** Null once a setting has changed. */
    private volatile @Nullable Configuration configuration;

    private volatile boolean isStoppable;
    private volatile @Nullable Duration timeLimit;

    private boolean precompiled;
    private boolean cleanedSincePrecompiled;
    private boolean closed;

    /** Creates a plan of at least one graph. */
    public Plan(List<Snapshot> snapshots) {
        this(snapshots, Refusals.asConfigured());
    }

    Plan(List<Snapshot> snapshots, Refusals refusals) {
        members = new Members(snapshots);
        graphs = new Graph[snapshots.size()];
        for (int i = 0; i < graphs.length; i++) {
            graphs[i] = members.all.get(i).graph;
        }
        lanes = new Lanes(members.all, observer, refusals);
        borrowings = Borrowing.of(snapshots);
        lenders = new Lender[graphs.length];
        for (int i = 0; i < graphs.length; i++) {
            lenders[i] = new Lender(this, i);
        }
        moveIn();
        Advice.checkFlags();
        Advice.checkTransfers(members.all);
    }

    @Override
    protected void vacate(Device device) {
        lock.lock();
        try {
            for (int graph = 0; !closed && lanes.main.session() != null && graph < graphs.length; graph++) {
                for (int task = 0; task < graphs[graph].tasks().size(); task++) {
                    if (deviceOf(graph, task).id() == device.id()
                            || members.all.get(graph).device(task).id() == device.id()) {
                        lanes.main.freeMemory(graph);
                        borrowings.forEach(Borrowing::forget);
                        lanes.dropIdle();
                        cleanedSincePrecompiled = precompiled;
                        break;
                    }
                }
            }
        } finally {
            lock.unlock();
        }
    }

    /** Waits for asynchronous executions, and takes the lock of a plan that must be open. */
    private void lock() {
        awaitQueue();
        lockOpen();
    }

    private void awaitQueue() {
        AsyncQueue pending = queue;
        if (pending != null) {
            pending.await();
        }
    }

    private void lockOpen() {
        lock.lock();
        if (closed) {
            lock.unlock();
            throw new TornadoRuntimeException("The plan of graph " + graphs[0].name() + " is closed. Create a new one,"
                    + " or call freeDeviceMemory() instead of close() on a plan that must run again.");
        }
    }

    private Configuration configuration() {
        Configuration current = configuration;
        boolean watched = observer.wantsEvents();
        if (current == null || current.watched() != watched) {
            current = Configuration.of(members.all, watched);
            configuration = current;
        }
        return current;
    }

    /** Runs the selected graphs. */
    public void execute(int selected, Bindings bindings) {
        awaitQueue();
        executeStoppably(null, selected, bindings, null);
    }

    /** Runs the selected graphs, or else their {@code replacements}. Cancelling {@code outcome} stops them. */
    private void executeStoppably(
            @Nullable Future<?> outcome, int selected, Bindings bindings, Graph @Nullable [] replacements) {
        Stop stop = Stop.begin(isStoppable, timeLimit, outcome);
        try {
            if (replacements == null) {
                executeNow(selected, bindings);
            } else {
                executeOnMainLane(selected, replacements);
            }
        } catch (Stop.Signal signal) {
            throw stop.cancellation();
        } finally {
            stop.end();
        }
    }

    /** Takes what the selected graphs consume from other plans, and offers their own data. */
    private void meetOtherPlans(int selected) {
        for (Borrowing borrowing : borrowings) {
            if (selected == Session.ALL_GRAPHS || selected == borrowing.graph) {
                borrowing.refresh(
                        this, members.all.get(borrowing.graph).device(0).id());
            }
        }
        int end = selected == Session.ALL_GRAPHS ? graphs.length : selected + 1;
        for (int graph = Math.max(selected, 0); graph < end; graph++) {
            lenders[graph].offer(this, members.all.get(graph));
        }
    }

    long changes() {
        return changes.get();
    }

    /** Tests the session under the lock. If {@code prepares}, it is opened first; otherwise a closed plan gives false. */
    boolean withSession(boolean prepares, Predicate<Session> test) {
        if (prepares) {
            lockOpen();
        } else {
            awaitQueue();
            lock.lock();
        }
        try {
            if (prepares) {
                lanes.main.run(configuration(), graphs, Session.ALL_GRAPHS, false);
            }
            Session session = lanes.main.session();
            return session != null && test.test(session);
        } finally {
            lock.unlock();
        }
    }

    /** Tells whether only the device has an array's latest contents. A plan that is busy says no. */
    boolean isAhead(Object array) {
        if (lock.isHeldByCurrentThread() || !lock.tryLock()) {
            return false;
        }
        try {
            return lanes.main.session() instanceof DeviceContents contents && contents.isAhead(array);
        } finally {
            lock.unlock();
        }
    }

    private void executeNow(int selected, Bindings bindings) {
        meetOtherPlans(selected);
        if (bindings.isEmpty()) {
            executeOnMainLane(selected, graphs);
        } else {
            Rebinding rebinding = new Rebinding(members, bindings);
            if (!lock.isLocked() || !executeOnSpareLane(selected, rebinding)) {
                executeOnMainLane(selected, rebinding.graphs());
            }
            rebinding.finish();
        }
        executions.incrementAndGet();
    }

    Graph[] graphs() {
        return graphs.clone();
    }

    /** Runs the selected graphs as the given ones, which have the same tasks. */
    void executeAs(Graph[] replacements, int selected) {
        executeStoppably(null, selected, Bindings.NONE, replacements);
    }

    private void executeOnMainLane(int selected, Graph[] bound) {
        lockOpen();
        try {
            if (cleanedSincePrecompiled) {
                cleanedSincePrecompiled = false;
                precompiled = false;
                throw new TornadoFailureException("The device was cleaned after the plan of graph " + graphs[0].name()
                        + " was pre-compiled, so its data is gone. Execute it again to start afresh.");
            }
            changes.incrementAndGet();
            lanes.main.run(configuration(), bound, selected, true);
        } finally {
            lock.unlock();
        }
    }

    private boolean executeOnSpareLane(int selected, Rebinding rebinding) {
        Configuration current = configuration;
        Lane lane = current != null && lanes.main.canBeDoubled() && rebinding.isSelfContained() ? lanes.borrow() : null;
        if (lane == null || current == null) {
            return false;
        }
        try {
            lane.run(current, rebinding.graphs(), selected, true);
            return true;
        } finally {
            lanes.giveBack(lane);
        }
    }

    /** Queues an execution of the selected graphs. The future completes with {@code result}. */
    public <T> CompletableFuture<T> executeAsync(int selected, Bindings bindings, T result) {
        return queue().submit(outcome -> executeStoppably(outcome, selected, bindings, null), result);
    }

    private synchronized AsyncQueue queue() {
        AsyncQueue current = queue;
        if (current == null) {
            current = new AsyncQueue();
            queue = current;
        }
        return current;
    }

    /** Tells whether no asynchronous execution is under way. */
    public boolean isIdle() {
        AsyncQueue pending = queue;
        return pending == null || pending.isIdle();
    }

    /** Returns the number of executions that have succeeded. */
    public long executions() {
        return executions.get();
    }

    /** Compiles the selected graphs. */
    public void compile(int selected) {
        lock();
        try {
            lanes.main.run(configuration(), graphs, selected, false);
            precompiled = true;
            cleanedSincePrecompiled = false;
        } finally {
            lock.unlock();
        }
    }

    /** Copies the arrays of some objects to the selected graphs, or else those that the graphs upload. */
    public void upload(int selected, Object[] objects) {
        awaitQueue();
        meetOtherPlans(selected);
        lock();
        try {
            changes.incrementAndGet();
            lanes.main.run(configuration(), graphs, selected, false);
            Session session = Objects.requireNonNull(lanes.main.session());
            for (int graph = 0; graph < graphs.length; graph++) {
                if (selected == Session.ALL_GRAPHS || selected == graph) {
                    Stream<Object> named = graphs[graph].uploads().stream().map(Graph.Transfer::object);
                    session.upload(graph, objects.length > 0 ? objects : named.toArray());
                }
            }
        } finally {
            lock.unlock();
        }
    }

    /** Copies an object's arrays to the host. Scalars are ignored. */
    public void download(int selected, Object object) {
        if (!Task.isScalar(object)) {
            download(selected, object, 0, -1);
        }
    }

    /** Copies a range of an array to the host, or all of an object if {@code count} is negative. */
    public void download(int selected, Object object, long offset, long count) {
        lock();
        try {
            Session session = lanes.main.session();
            long start = System.nanoTime();
            // A result outlives the selection that made it, so the other graphs are searched next.
            if (session == null
                    || !(download(session, selected, object, offset, count)
                            || download(session, Session.ALL_GRAPHS, object, offset, count))) {
                throw new TornadoRuntimeException(
                        "The device has no copy of this " + object.getClass().getTypeName()
                                + ". Pass it to a task, and fetch it after execute() and before the memory is freed.");
            }
            lanes.main.reportDownload(start);
        } finally {
            lock.unlock();
        }
    }

    private static boolean download(Session session, int graph, Object object, long offset, long count) {
        return count < 0 ? session.download(graph, object) : session.downloadRange(graph, object, offset, count);
    }

    /** Makes an array of one graph a view of an array of another. */
    public void map(int sourceGraph, Object source, long offset, int targetGraph, Object target) {
        Mapping mapping =
                Mapping.of(members.checked(sourceGraph), source, offset, members.checked(targetGraph), target);
        lock();
        try {
            lanes.main.map(configuration(), mapping);
        } finally {
            lock.unlock();
        }
    }

    /** Returns the graph that was selected last, or {@link Session#ALL_GRAPHS}. */
    public int selection() {
        return members.selection;
    }

    /** Selects one graph. */
    public void select(int graph) {
        members.selection = members.checked(graph);
    }

    /** Selects every graph. */
    public void selectAll() {
        members.selection = Session.ALL_GRAPHS;
    }

    /** A change to one graph's settings. */
    private interface Change {
        /** Tells whether anything changed, since programs often repeat their settings before every execution. */
        boolean applyTo(Member member);
    }

    private void change(List<Member> targets, Change change) {
        lock();
        try {
            for (Member member : targets) {
                if (change.applyTo(member)) {
                    configuration = null;
                }
            }
        } finally {
            lock.unlock();
        }
    }

    /** Sets a switch of the selected graphs. */
    public void set(int selected, Setting setting, boolean on) {
        change(
                members.selected(selected),
                member -> on ? member.settings.add(setting) : member.settings.remove(setting));
    }

    /** Sets the batch size of the selected graphs. */
    public void setBatch(int selected, long bytes) {
        change(members.selected(selected), member -> member.setSizes(bytes, member.memoryLimit));
    }

    /** Sets the memory limit of the selected graphs; 0 lifts it. */
    public void setMemoryLimit(int selected, long bytes) {
        change(members.selected(selected), member -> member.setSizes(member.batchBytes, bytes));
    }

    /** Lets even short executions be stopped, and leave the host's arrays as they were. */
    public void makeStoppable() {
        change(members.all, member -> {
            boolean changes = !member.isStoppable;
            member.isStoppable = true;
            return changes;
        });
        isStoppable = true;
    }

    /** Stops each later execution that takes longer than a limit, or none if that is null. */
    public void setTimeLimit(@Nullable Duration limit) {
        awaitQueue();
        timeLimit = limit;
    }

    /** Sets the driver's flags for the selected graphs. */
    public void setCompilerFlags(int selected, TornadoVMBackendType backend, String flags) {
        change(members.selected(selected), member -> !flags.equals(member.compilerFlags.put(backend, flags)));
    }

    /** Switches the profiler on, or off if null is given. */
    public void setProfiler(@Nullable ProfilerMode mode) {
        awaitQueue();
        observer.setProfiler(mode);
    }

    /** Moves the selected graphs to a device. */
    public void place(int selected, Device device) {
        change(members.selected(selected), member -> {
            boolean moved = false;
            for (int task = 0; task < member.taskNames.size(); task++) {
                moved |= member.place(task, device);
            }
            return moved;
        });
    }

    /** Moves one task to a device. */
    public void place(String task, Device device) {
        change(members.withTask(task), member -> member.place(member.taskNames.indexOf(task), device));
    }

    /** Gives tasks their grids. */
    public void schedule(int selected, GridScheduler scheduler) {
        if (members.areScheduledBy(selected, scheduler)) {
            return;
        }
        List<Member> named = members.namedBy(scheduler);
        lock();
        try {
            for (Member member : named) {
                member.snapshot.hasGrid().set(true);
                member.scheduler = scheduler;
            }
            for (Member member : members.selected(selected)) {
                member.scheduler = scheduler;
            }

        } finally {
            lock.unlock();
        }
    }

    /** Returns the device of a graph's first task. */
    public TornadoDevice device(int graph) {
        members.checked(graph);
        lock.lock();
        try {
            return new DeviceHandle(deviceOf(graph, 0));
        } finally {
            lock.unlock();
        }
    }

    private Device deviceOf(int graph, int task) {
        return lanes.main.isRefused(graph, task)
                ? JvmEngine.device()
                : members.all.get(graph).device(task);
    }

    /** Returns what watches this plan's executions. */
    public Observer observer() {
        return observer;
    }

    /** Returns the bytes that the plan's arrays take on the device. */
    public long memoryInUse() {
        awaitQueue();
        lock.lock();
        try {
            Session session = lanes.main.session();
            return session == null ? 0 : session.memoryInUse();
        } finally {
            lock.unlock();
        }
    }

    /** Frees the device memory of the selected graphs. A closed plan has none. */
    public void freeMemory(int selected) {
        awaitQueue();
        lock.lock();
        try {
            lanes.main.freeMemory(selected);
            borrowings.forEach(Borrowing::forget);
            lanes.dropIdle();
        } finally {
            lock.unlock();
        }
    }

    /** Describes the plan's settings. */
    public String describe(int selected) {
        lock.lock();
        try {
            StringBuilder text = new StringBuilder("Root");
            text.append(selected == Session.ALL_GRAPHS ? "" : "\n -> withGraph(" + selected + ")");
            ProfilerMode profiler = observer.profiler();
            text.append(profiler == null ? "" : "\n -> withProfiler(" + profiler + ")");
            for (Member member : members.all) {
                member.describe(text);
            }
            return text.toString();
        } finally {
            lock.unlock();
        }
    }

    /** Frees everything, for good. */
    public void close() {
        awaitQueue();
        lock.lock();
        try {
            closed = true;
            moveOut();
            StaleUploads.forget(this);
            lanes.close();
        } finally {
            lock.unlock();
        }
    }
}
