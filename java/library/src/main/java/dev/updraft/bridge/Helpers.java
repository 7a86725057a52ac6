package dev.updraft.bridge;

import java.util.concurrent.ForkJoinPool;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicInteger;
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

    private final IntConsumer work;
    private final int pieces;
    private final AtomicInteger taken = new AtomicInteger();
    private final Semaphore finished = new Semaphore(0);
    private volatile @Nullable Throwable failure;

    private Helpers(int pieces, IntConsumer work) {
        this.pieces = pieces;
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
        Helpers job = new Helpers(pieces, work);
        for (int helper = 0; helper < Math.min(pieces - 1, MOST); helper++) {
            ForkJoinPool.commonPool().execute(job);
        }
        job.run();
        job.finished.acquireUninterruptibly(pieces);
        switch (job.failure) {
            case null -> {}
            case Error error -> throw error;
            case RuntimeException exception -> throw exception;
            default -> throw new IllegalStateException(job.failure);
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
