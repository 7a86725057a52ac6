package dev.updraft.jvm;

import dev.updraft.engine.Stop;
import java.util.concurrent.Executor;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.ThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;
import uk.ac.manchester.tornado.api.types.arrays.TornadoNativeArray;

/**
 * One range of independent work, spread over the cores in chunks. The caller works too, and waits only for chunks that
 * a helper has begun, so a busy pool never blocks it. Chunks begin in order and the earliest failure is thrown, which
 * is the one that sequential Java would meet.
 */
final class Workers {
    static final int CORES = Runtime.getRuntime().availableProcessors();

    /** Enough to even out triangular loops and busy cores. */
    private static final long CHUNKS_PER_CORE = 16;

    /** An execution can stop only between chunks. Where it may have to, they start small and grow to about this time. */
    private static final long STOPPABLE_CHUNK_NANOS = 10_000_000;

    /** Work that is over sooner than this is not worth waking a thread for. */
    private static final long ALONE_NANOS = 50_000;

    private static final Executor HELPERS = helpers();
    private static final Thread ANOTHER_THREAD = new Thread(null, null, "never started", 0, false);

    private final long count;
    private final long largestChunk;
    private final Range work;
    private final @Nullable Stop stop = Stop.current();
    private long chunk;
    private long next;
    private int running;
    private long failedAt = Long.MAX_VALUE;
    private @Nullable Throwable failure;

    /** Work on the items from {@code from} up to, but excluding, {@code to}. */
    interface Range {
        void run(long from, long to) throws Throwable;
    }

    private Workers(long count, Range work) {
        this.count = count;
        this.work = work;
        largestChunk = Math.ceilDiv(count, CORES * CHUNKS_PER_CORE);
        chunk = stop == null ? largestChunk : 1;
    }

    private static Executor helpers() {
        Thread.Builder threads =
                Thread.ofPlatform().name("updraft-jvm-", 0).daemon().inheritInheritableThreadLocals(false);
        var pool = new ThreadPoolExecutor(
                CORES, CORES, 5, TimeUnit.SECONDS, new LinkedBlockingQueue<>(), threads.factory());
        pool.allowCoreThreadTimeOut(true);
        return pool;
    }

    /** Does the work on {@code count} items, and waits for it. */
    static void run(long count, Range work) {
        Workers workers = new Workers(count, work);
        long start = System.nanoTime();
        // With few items, each may be long, and the first cannot be spent on finding that out.
        boolean more = true;
        while (more && count > CORES * CHUNKS_PER_CORE && System.nanoTime() - start < ALONE_NANOS) {
            more = workers.runChunk();
        }
        if (more && count > 1 && CORES > 1 && !Internals.WATCHED && !isInitialisingAClass()) {
            for (long helper = 1; helper < Math.min(CORES, count); helper++) {
                HELPERS.execute(workers::runAll);
            }
        }
        workers.runAll();
        workers.finish();
    }

    /** Does the work on this thread alone. If the execution may be stopped, it goes in chunks. */
    static void runInOrder(long count, Range work) throws Throwable {
        long chunk = Stop.current() == null ? count : 1;
        for (long from = 0; from < count; ) {
            Stop.check();
            long start = System.nanoTime();
            long to = from + Math.min(chunk, count - from);
            work.run(from, to);
            chunk = System.nanoTime() - start < STOPPABLE_CHUNK_NANOS ? 2 * (to - from) : chunk;
            from = to;
        }
    }

    /** Tells whether helpers may use an array, which they may not if it is in a confined arena. */
    static boolean canUse(Object array) {
        return !(array instanceof TornadoNativeArray offHeap)
                || offHeap.getSegment().isAccessibleBy(ANOTHER_THREAD);
    }

    /** A helper would wait for that class, and this thread for the helper. */
    private static boolean isInitialisingAClass() {
        return StackWalker.getInstance()
                .walk(frames -> frames.anyMatch(frame -> frame.getMethodName().equals("<clinit>")));
    }

    private void runAll() {
        boolean more = true;
        while (more) {
            more = runChunk();
        }
    }

    private boolean runChunk() {
        long from;
        long to;
        synchronized (this) {
            if (next == count || failure != null) {
                return false;
            }
            from = next;
            to = from + Math.min(chunk, count - from);
            next = to;
            running++;
        }
        Throwable thrown = null;
        long start = stop == null ? 0 : System.nanoTime();
        try {
            if (stop != null && stop.isDue()) {
                throw new Stop.Signal();
            }
            work.run(from, to);
        } catch (Throwable t) {
            thrown = t;
        }
        synchronized (this) {
            if (thrown != null && from < failedAt) {
                failedAt = from;
                failure = thrown;
            }
            if (stop != null && System.nanoTime() - start < STOPPABLE_CHUNK_NANOS) {
                chunk = Math.clamp(2 * (to - from), chunk, largestChunk);
            }
            if (--running == 0) {
                notifyAll();
            }
        }
        return true;
    }

    private synchronized void finish() {
        boolean interrupted = false;
        while (running > 0) {
            try {
                wait();
            } catch (InterruptedException e) {
                interrupted = true;
            }
        }
        if (interrupted) {
            Thread.currentThread().interrupt();
        }
        if (failure != null) {
            throw Internals.rethrow(failure);
        }
    }
}
