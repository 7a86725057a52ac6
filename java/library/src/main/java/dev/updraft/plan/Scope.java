package dev.updraft.plan;

import dev.updraft.devices.Machine;
import dev.updraft.engine.Graph;
import dev.updraft.engine.HostArrays;
import dev.updraft.engine.Session;
import dev.updraft.engine.Task;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import uk.ac.manchester.tornado.api.common.TornadoFunctions;
import uk.ac.manchester.tornado.api.exceptions.TornadoBailoutRuntimeException;
import uk.ac.manchester.tornado.api.exceptions.TornadoDeviceFP64NotSupported;
import uk.ac.manchester.tornado.api.exceptions.TornadoRuntimeException;

/**
 * The state behind a {@code DeviceScope}: one plan with a graph for each call site, all of which consume the kept
 * objects. A plan cannot grow, so it starts with idle graphs, and is replaced by a larger one if they run out.
 */
public final class Scope {
    private static final ThreadLocal<@Nullable Scope> INNERMOST = new ThreadLocal<>();
    private static final int FIRST_GRAPHS = 16;
    private static final int GROWTH = 4;

    /** A site that swaps its arrays gets a graph for each order of them, up to this many, so that none is rebound. */
    private static final int GRAPHS_PER_SITE = 4;

    /** This graph always stays idle. Uploads go through it. */
    private static final int IDLE = 0;

    private final @Nullable Scope outer = INNERMOST.get();
    private final Thread owner = Thread.currentThread();
    private final IdentityHashMap<Object, Integer> positions = new IdentityHashMap<>();
    private final List<Object> kept = new ArrayList<>();
    private final Map<Class<?>, List<Slot>> slots = new HashMap<>();
    private @Nullable Plan plan;
    private Graph[] bound = {};
    private int used;

    /** Whether the device may hold anything. */
    private boolean isResident;

    private boolean isRunning;
    private boolean isClosed;

    /** A graph that is in use, with the position among the kept objects of each operand that it was last given. */
    private static final class Slot {
        final int graph;
        final Call call;
        List<@Nullable Integer> pattern = List.of();

        Slot(int graph, Call call) {
            this.graph = graph;
            this.call = call;
        }
    }

    private static final class Idle implements TornadoFunctions.Task {
        @Override
        public void apply() {}
    }

    private Scope() {}

    /** Opens a scope on this thread. Inside another, it keeps that one's objects too. */
    public static Scope open(Object[] objects) {
        Scope scope = new Scope();
        if (scope.outer != null) {
            scope.outer.evacuate(null);
            scope.outer.kept.forEach(scope::add);
        }
        for (Object object : objects) {
            if (Task.isScalar(object)) {
                throw new TornadoRuntimeException(
                        "keep was given the scalar " + object + ". Give it arrays, or objects that hold them.");
            }
            scope.add(object);
        }
        INNERMOST.set(scope);
        return scope;
    }

    private void add(Object object) {
        if (positions.putIfAbsent(object, kept.size()) == null) {
            kept.add(object);
        }
    }

    /** Runs a task in this thread's scope. Returns false if it is still to run, with the host's arrays up to date. */
    static boolean tryRun(Class<?> site, Object code, Object[] arguments) {
        Scope scope = INNERMOST.get();
        // A class initialiser that compiling has started may make calls of its own.
        if (scope == null || scope.isRunning || Machine.get().defaultDevice().id() < 0) {
            return false;
        }
        scope.isRunning = true;
        try {
            scope.run(site, code, arguments);
            return true;
        } catch (TornadoBailoutRuntimeException | TornadoDeviceFP64NotSupported refusal) {
            scope.evacuate(null);
            return false;
        } finally {
            scope.isRunning = false;
        }
    }

    private void run(Class<?> site, Object code, Object[] arguments) {
        Slot slot = slotFor(site, code, arguments);
        bound[slot.graph] = slot.call.bind(code, arguments);
        isResident = true;
        Objects.requireNonNull(plan).executeAs(bound, slot.graph);
    }

    private Slot slotFor(Class<?> site, Object code, Object[] arguments) {
        List<Slot> known = slots.getOrDefault(site, List.of());
        for (Slot slot : known) {
            if (slot.pattern.equals(patternOf(slot.call, code, arguments))) {
                return slot;
            }
        }
        Slot slot =
                known.size() == GRAPHS_PER_SITE ? known.getLast() : newSlot(site, new Task(Call.TASK, code, arguments));
        slot.pattern = patternOf(slot.call, code, arguments);
        return slot;
    }

    private List<@Nullable Integer> patternOf(Call call, Object code, Object[] arguments) {
        List<@Nullable Integer> pattern = new ArrayList<>();
        for (Object operand : call.operands(code, arguments)) {
            pattern.add(positions.get(operand));
        }
        return pattern;
    }

    private Slot newSlot(Class<?> site, Task task) {
        if (used == bound.length) {
            grow();
        }
        Slot slot = new Slot(
                used,
                new Call(new Graph(Call.GRAPH, List.of(task), List.of(), List.of(), bound[used].consumed(), true)));
        slots.computeIfAbsent(site, _ -> new ArrayList<>()).add(slot);
        used++;
        return slot;
    }

    private void grow() {
        evacuate(null);
        if (plan != null) {
            plan.close();
        }
        GraphBuilder idle = new GraphBuilder(Call.GRAPH);
        idle.inferTransfers();
        idle.consume(null, null, kept.toArray());
        idle.task(Call.TASK, new Idle(), new Object[0]);
        plan = new Plan(
                Collections.nCopies(Math.max(FIRST_GRAPHS, GROWTH * bound.length), idle.snapshot()),
                Refusals.NEVER_ACCEPTED);
        bound = plan.graphs();
        used = Math.max(used, IDLE + 1);
    }

    /** Brings back all that is kept, except one object if that is given, and leaves nothing on the device. */
    @SuppressWarnings("ReferenceEquality") // Arrays are known by identity.
    private void evacuate(@Nullable Object except) {
        if (!isResident || plan == null) {
            return;
        }
        // One array that a failed task left half written must not cost the others.
        RuntimeException failure = null;
        for (Object object : kept) {
            try {
                if (object != except) {
                    plan.download(Session.ALL_GRAPHS, object);
                }
            } catch (RuntimeException e) {
                failure = failure == null ? e : failure;
            }
        }
        plan.freeMemory(Session.ALL_GRAPHS);
        isResident = false;
        if (failure != null) {
            throw failure;
        }
    }

    /** Brings a kept object up to date on the host. */
    public void fetch(Object object) {
        Scope scope = holderOf(object);
        if (scope.isResident) {
            Objects.requireNonNull(scope.plan).download(Session.ALL_GRAPHS, object);
        }
    }

    /** Gives the device the host's contents of a kept object. */
    public void update(Object object) {
        Scope scope = holderOf(object);
        if (scope.isResident && HostArrays.isArray(object)) {
            Objects.requireNonNull(scope.plan).upload(IDLE, new Object[] {object});
        } else {
            scope.evacuate(object);
        }
    }

    private Scope holderOf(Object object) {
        requireOwner();
        if (isClosed) {
            throw new TornadoRuntimeException("This scope is closed, so its arrays are on the host again");
        }
        if (!positions.containsKey(object)) {
            throw new TornadoRuntimeException("This " + object.getClass().getTypeName()
                    + " is not one of the objects that were given to keep(). Name one of those.");
        }
        return Objects.requireNonNull(INNERMOST.get());
    }

    private void requireOwner() {
        if (!owner.equals(Thread.currentThread())) {
            throw new TornadoRuntimeException("A scope belongs to the thread that opened it, " + owner);
        }
    }

    /** Closes this scope, after any that were opened inside it. */
    public void close() {
        requireOwner();
        while (!isClosed) {
            Objects.requireNonNull(INNERMOST.get()).closeInnermost();
        }
    }

    private void closeInnermost() {
        isClosed = true;
        INNERMOST.set(outer);
        try {
            evacuate(null);
        } finally {
            if (plan != null) {
                plan.close();
            }
        }
    }
}
