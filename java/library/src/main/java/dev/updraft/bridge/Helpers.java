package dev.updraft.bridge;

import java.util.concurrent.ForkJoinPool;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.IntConsumer;
import org.jspecify.annotations.Nullable;

/**
 * Shares short pieces of work with the idle threads of the common pool.
 *
 * <p>The caller takes pieces too, and waits only for those that have been taken. So a busy pool costs it nothing, and it
 * never runs the program's own tasks, as it might in a {@code join}.
 */
final class Helpers implements Runnable {
    /** A thread that owns nothing. */
    static final Thread STRANGER = new Thread(null, null, "updraft-stranger", 0, false);

    private static final int MOST = Math.min(Runtime.getRuntime().availableProcessors() - 1, 11);

    /** So many objects take longer than it takes to wake a thread. */
    private static final int RANGE = 1 << 15;

    /** How long a thread spins for the next job of a series. To wake it would take as long as the job. */
    private static final long PATIENCE_NANOS = 500_000;

    /** The job of a series that is under way, and how many helpers will look for it. */
    private static final AtomicReference<@Nullable Helpers> POSTED = new AtomicReference<>();

    private static final AtomicInteger AWAKE = new AtomicInteger();

    private final IntConsumer work;
    private final boolean isLast;
    private final int pieces;
    private final AtomicInteger taken = new AtomicInteger();
    private final Semaphore finished = new Semaphore(0);
    private volatile @Nullable Throwable failure;

    private Helpers(int pieces, IntConsumer work, boolean isLast) {
        this.pieces = pieces;
        this.isLast = isLast;
        this.work = work;
    }

    /** Work on the objects at some positions. */
    interface RangeWork {
        void run(int start, int end) throws Throwable;
    }

    /** Covers the positions below {@code count}, on several threads if they are many. */
    static void forRanges(int count, RangeWork work) {
        run(Math.max(count / RANGE, 1), piece -> {
            try {
                work.run(piece * RANGE, count - piece * RANGE < 2 * RANGE ? count : (piece + 1) * RANGE);
            } catch (RuntimeException | Error e) {
                throw e;
            } catch (Throwable e) {
                throw new IllegalStateException(e);
            }
        });
    }

    /** Runs {@code work} for each number below {@code pieces}. If some fail, it throws one of their exceptions at the end. */
    static void run(int pieces, IntConsumer work) {
        Helpers job = new Helpers(pieces, work, true);
        job.finish(job, 0);
    }

    /** As {@link #run(int, IntConsumer)}, for a job of a series. Unless it is the last, the helpers stay awake for the next. */
    static void runInSeries(int pieces, IntConsumer work, boolean isLast) {
        Helpers job = new Helpers(pieces, work, isLast);
        POSTED.set(job);
        try {
            job.finish(Helpers::followSeries, AWAKE.get());
        } finally {
            POSTED.compareAndSet(job, null);
        }
    }

    private static void followSeries() {
        AWAKE.incrementAndGet();
        Helpers done = null;
        for (long since = System.nanoTime(); System.nanoTime() - since < PATIENCE_NANOS; Thread.onSpinWait()) {
            Helpers job = POSTED.get();
            if (job != null && !job.equals(done)) {
                job.run();
                if (job.isLast) {
                    break;
                }
                done = job;
                since = System.nanoTime();
            }
        }
        AWAKE.decrementAndGet();
    }

    private void finish(Runnable helper, int awake) {
        for (int count = awake; count < Math.min(pieces - 1, MOST); count++) {
            ForkJoinPool.commonPool().execute(helper);
        }
        run();
        long start = System.nanoTime();
        while (finished.availablePermits() < pieces && System.nanoTime() - start < PATIENCE_NANOS) {
            Thread.onSpinWait();
        }
        finished.acquireUninterruptibly(pieces);
        switch (failure) {
            case null -> {}
            case Error error -> throw error;
            case RuntimeException exception -> throw exception;
            default -> throw new IllegalStateException(failure);
        }
    }

    @Override
    public void run() {
        for (int piece = taken.getAndIncrement(); piece < pieces; piece = taken.getAndIncrement()) {
            try {
                work.accept(piece);
            } catch (Throwable thrown) {
                failure = thrown;
            } finally {
                finished.release();
            }
        }
    }
}
