package dev.updraft.plan;

import dev.updraft.devices.Machine;
import dev.updraft.engine.Device;
import dev.updraft.engine.Graph;
import dev.updraft.engine.Session;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.SequencedSet;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;
import uk.ac.manchester.tornado.api.exceptions.TornadoOutOfMemoryException;

/**
 * The plans behind {@code Updraft.run}: one for each call site, and more while several threads are in it. No one closes
 * them, and they hold the caller's last arrays, so they are kept only briefly. Their number has no limit, but the
 * device memory that they keep has. The engine keeps compiled kernels for longer.
 */
public final class OneOffs {
    private static final long IDLE_NANOS = TimeUnit.SECONDS.toNanos(2);

    /** Idle plans keep at most one part in this many of their device's memory, besides that of the latest. */
    private static final int MEMORY_SHARE = 8;

    /** The least recently used comes first. Guards itself and the other static fields. */
    private static final SequencedSet<Entry> IDLE = new LinkedHashSet<>();

    private static final Map<Site, Deque<Entry>> BY_SITE = new HashMap<>();
    private static long idleBytes;
    private static boolean sweeping;

    private OneOffs() {}

    /** A record's own methods would link call sites, which costs a short program tens of milliseconds. */
    private record Site(Class<?> code, int device) {
        @Override
        public boolean equals(Object other) {
            return other instanceof Site site && site.code == code && site.device == device;
        }

        @Override
        public int hashCode() {
            return code.hashCode();
        }
    }

    private static final class Entry {
        final Site site;
        final Plan plan;
        final Call call;
        long lastUsed;
        long bytes;

        Entry(Site site, Object code, Object[] arguments) {
            this.site = site;
            GraphBuilder builder = new GraphBuilder(Call.GRAPH);
            builder.inferTransfers();
            builder.task(Call.TASK, code, arguments);
            Snapshot snapshot = builder.snapshot();
            plan = new Plan(List.of(snapshot));
            call = new Call(snapshot.graph());
        }
    }

    /** Runs a task and waits for it. */
    public static void run(Object code, Object[] arguments) {
        run(Require.given(code, "The task's code").getClass(), code, arguments);
    }

    /** Runs a task for a call site, which is known by the class of the code that the user gave. */
    static void run(Class<?> callSite, Object code, Object[] arguments) {
        if (Scope.tryRun(callSite, code, arguments)) {
            return;
        }
        Device device = Machine.get().defaultDevice();
        Site site = new Site(callSite, device.id());
        Entry entry = take(site);
        if (entry == null) {
            entry = new Entry(site, code, arguments);
        }
        try {
            Graph[] bound = {entry.call.bind(code, arguments)};
            try {
                entry.plan.executeAs(bound, 0);
            } catch (TornadoOutOfMemoryException full) {
                if (!closeIdle(0)) {
                    throw full;
                }
                entry.plan.executeAs(bound, 0);
            }
        } finally {
            keep(entry, device);
        }
    }

    private static @Nullable Entry take(Site site) {
        synchronized (IDLE) {
            Deque<Entry> entries = BY_SITE.get(site);
            Entry entry = entries == null ? null : entries.pollLast();
            if (entry != null) {
                IDLE.remove(entry);
                idleBytes -= entry.bytes;
            }
            return entry;
        }
    }

    private static void keep(Entry entry, Device device) {
        entry.bytes = entry.plan.memoryInUse();
        synchronized (IDLE) {
            if (idleBytes > device.globalMemory() / MEMORY_SHARE) {
                trim(device.globalMemory() / MEMORY_SHARE);
            }
            entry.lastUsed = System.nanoTime();
            IDLE.add(entry);
            idleBytes += entry.bytes;
            Deque<Entry> entries = BY_SITE.get(entry.site);
            if (entries == null) {
                entries = new ArrayDeque<>();
                BY_SITE.put(entry.site, entries);
            }
            entries.addLast(entry);
            scheduleSweep();
        }
    }

    /** A loop needs its newest plans last, so those give their memory up. They stay compiled. */
    private static void trim(long limit) {
        for (Entry entry : IDLE.reversed()) {
            if (idleBytes > limit && entry.bytes > 0) {
                entry.plan.freeMemory(Session.ALL_GRAPHS);
                idleBytes -= entry.bytes;
                entry.bytes = 0;
            }
        }
    }

    private static void scheduleSweep() {
        if (!sweeping && !IDLE.isEmpty()) {
            sweeping = true;
            CompletableFuture.delayedExecutor(IDLE_NANOS, TimeUnit.NANOSECONDS).execute(OneOffs::sweep);
        }
    }

    private static void sweep() {
        closeIdle(IDLE_NANOS);
        synchronized (IDLE) {
            sweeping = false;
            scheduleSweep();
        }
    }

    /** Closes the plans that have been idle for a time, and tells whether there were any. */
    private static boolean closeIdle(long nanos) {
        List<Entry> expired = new ArrayList<>();
        synchronized (IDLE) {
            while (!IDLE.isEmpty() && System.nanoTime() - IDLE.getFirst().lastUsed >= nanos) {
                Entry entry = IDLE.removeFirst();
                Objects.requireNonNull(BY_SITE.get(entry.site)).removeFirst();
                idleBytes -= entry.bytes;
                expired.add(entry);
            }
            BY_SITE.values().removeIf(Deque::isEmpty);
        }
        expired.forEach(entry -> entry.plan.close());
        return !expired.isEmpty();
    }
}
