package dev.updraft.engine;

import java.time.Duration;
import java.util.concurrent.CancellationException;
import java.util.concurrent.Future;
import org.jspecify.annotations.Nullable;

/** The reasons for which one execution may have to stop. Engines ask between short pieces of work. */
public final class Stop {
    private static final ThreadLocal<@Nullable Stop> CURRENT = new ThreadLocal<>();

    /** An execution that ends sooner than this is left to finish, unless its plan has asked otherwise. */
    private static final long GRACE_NANOS = 200_000_000;

    private final Thread thread = Thread.currentThread();
    private final @Nullable Stop outer = CURRENT.get();
    private final boolean isPrompt;
    private final @Nullable Duration limit;
    private final @Nullable Future<?> outcome;

    /** When the execution began, once that matters. Reading the clock would add much to a short one. */
    private volatile @Nullable Long start;

    /** Leaves an execution that must stop. It is an error so that a task's own handlers let it pass. */
    public static final class Signal extends Error {
        private static final long serialVersionUID = 1;

        /** Creates one, with no stack. */
        public Signal() {
            super(null, null, false, false);
        }
    }

    private Stop(boolean isPrompt, @Nullable Duration limit, @Nullable Future<?> outcome) {
        this.isPrompt = isPrompt;
        this.limit = limit;
        this.outcome = outcome;
        if (limit != null) {
            start = System.nanoTime();
        }
    }

    /**
     * Begins an execution on this thread, which must {@link #end()} it.
     *
     * @param isPrompt whether even a short execution stops
     * @param outcome the future whose cancelling stops it
     */
    public static Stop begin(boolean isPrompt, @Nullable Duration limit, @Nullable Future<?> outcome) {
        Stop stop = new Stop(isPrompt, limit, outcome);
        CURRENT.set(stop);
        return stop;
    }

    /** Ends the execution. */
    public void end() {
        CURRENT.set(outer);
    }

    /** Returns what the user gets in place of a {@link Signal}. */
    public CancellationException cancellation() {
        return new CancellationException("The execution was stopped because " + reason() + ".");
    }

    /** Returns what may stop the execution that this thread is running, if anything can. */
    public static @Nullable Stop current() {
        Stop stop = CURRENT.get();
        if (stop != null && stop.start == null) {
            stop.start = System.nanoTime();
        }
        return stop;
    }

    /** Tells an engine that leaves short executions to finish by itself whether this thread's must stop. */
    public static boolean isWanted() {
        Stop stop = CURRENT.get();
        return stop != null && (stop.isAsked() || stop.isDue());
    }

    /** Throws a {@link Signal} if this thread's execution must stop. */
    public static void check() {
        Stop stop = current();
        if (stop != null && stop.isDue()) {
            throw new Signal();
        }
    }

    /** Tells whether the execution must stop. Any thread may ask. */
    public boolean isDue() {
        return (isAsked() && (isPrompt || elapsedNanos() > GRACE_NANOS))
                || isLate()
                || (outer != null && outer.isDue());
    }

    private boolean isAsked() {
        return thread.isInterrupted() || (outcome != null && outcome.isDone());
    }

    private boolean isLate() {
        return limit != null && Duration.ofNanos(elapsedNanos()).compareTo(limit) > 0;
    }

    private long elapsedNanos() {
        Long began = start;
        return began == null ? 0 : System.nanoTime() - began;
    }

    private String reason() {
        if (outer != null && outer.isDue()) {
            return outer.reason();
        }
        if (thread.isInterrupted()) {
            return "its thread was interrupted";
        }
        return limit != null && isLate() ? "it ran past its limit of " + limit.toMillis() + " ms" : "it was cancelled";
    }
}
