package dev.updraft.plan;

import dev.updraft.devices.Machine;
import dev.updraft.engine.Device;
import dev.updraft.engine.Graph;
import dev.updraft.engine.Task;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.Iterator;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;

/**
 * The plans behind {@code Updraft.run}. No one closes them, and they hold the caller's last arrays and their copies on
 * the device, so they are kept only briefly. The engine keeps compiled kernels for longer.
 */
public final class OneOffs {
    private static final String NAME = "run";
    private static final int MAX_IDLE = 16;
    private static final long IDLE_NANOS = TimeUnit.SECONDS.toNanos(2);

    /** The most recently used comes first. Guards itself and {@link #sweeping}. */
    private static final Deque<Entry> IDLE = new ArrayDeque<>();

    private static boolean sweeping;

    private OneOffs() {}

    private static final class Entry {
        final Plan plan;
        final Graph[] bound = new Graph[1];
        final Device device = Machine.get().defaultDevice();
        final Captures captures;
        long lastUsed;

        Entry(Object code, Object[] arguments) {
            GraphBuilder builder = new GraphBuilder(NAME);
            builder.inferTransfers();
            builder.task("t0", code, arguments);
            Snapshot snapshot = builder.snapshot();
            plan = new Plan(List.of(snapshot));
            bound[0] = snapshot.graph();
            captures = new Captures(code.getClass());
        }

        Task task() {
            return bound[0].tasks().getFirst();
        }

        void bind(Object code, Object[] arguments) {
            Task last = task();
            boolean same = captures.match(last.code(), code);
            for (int i = 0; i < arguments.length; i++) {
                Require.notSegment(arguments[i]);
                same &= Captures.isSame(arguments[i], last.arguments()[i]);
            }
            if (!same) {
                List<Task> tasks = List.of(new Task(last.name(), code, arguments));
                bound[0] = new Graph(NAME, tasks, List.of(), List.of(), List.of(), true);
            }
        }
    }

    /** Runs a task and waits for it. */
    public static void run(Object code, Object[] arguments) {
        Entry entry = take(Require.given(code, "The task's code").getClass(), arguments.length);
        if (entry == null) {
            entry = new Entry(code, arguments);
        }
        try {
            entry.bind(code, arguments);
            entry.plan.executeAs(entry.bound);
        } finally {
            entry.lastUsed = System.nanoTime();
            keep(entry);
        }
    }

    private static @Nullable Entry take(Class<?> code, int arity) {
        int device = Machine.get().defaultDevice().id();
        synchronized (IDLE) {
            for (Iterator<Entry> entries = IDLE.iterator(); entries.hasNext(); ) {
                Entry entry = entries.next();
                if (entry.task().code().getClass() == code
                        && entry.task().arguments().length == arity
                        && entry.device.id() == device) {
                    entries.remove();
                    return entry;
                }
            }
            return null;
        }
    }

    private static void keep(Entry entry) {
        Entry evicted;
        synchronized (IDLE) {
            IDLE.addFirst(entry);
            evicted = IDLE.size() > MAX_IDLE ? IDLE.removeLast() : null;
            scheduleSweep();
        }
        if (evicted != null) {
            evicted.plan.close();
        }
    }

    private static void scheduleSweep() {
        if (!sweeping && !IDLE.isEmpty()) {
            sweeping = true;
            CompletableFuture.delayedExecutor(IDLE_NANOS, TimeUnit.NANOSECONDS).execute(OneOffs::sweep);
        }
    }

    private static void sweep() {
        List<Entry> expired = new ArrayList<>();
        synchronized (IDLE) {
            while (!IDLE.isEmpty() && System.nanoTime() - IDLE.getLast().lastUsed >= IDLE_NANOS) {
                expired.add(IDLE.removeLast());
            }
            sweeping = false;
            scheduleSweep();
        }
        expired.forEach(entry -> entry.plan.close());
    }
}
