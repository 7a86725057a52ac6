package dev.updraft.engine;

import java.time.Duration;
import java.util.concurrent.CancellationException;
import java.util.function.BooleanSupplier;
import org.jspecify.annotations.Nullable;

/** The reasons for which one execution may have to stop. Engines ask between short pieces of work. */
public final class Stop {
    private static final ThreadLocal<@Nullable Stop> CURRENT = new ThreadLocal<>();

    private final Thread thread = Thread.currentThread();
    private final long start = System.nanoTime();
    private final @Nullable Duration limit;
    private final BooleanSupplier isCancelled;

    /** Leaves an execution that must stop. It is an error so that a task's own handlers let it pass. */
    public static final class Signal extends Error {
        private static final long serialVersionUID = 1;

        /** Creates one, with no stack. */
        public Signal() {
            super(null, null, false, false);
        }
    }

    private Stop(@Nullable Duration limit, BooleanSupplier isCancelled) {
        this.limit = limit;
        this.isCancelled = isCancelled;
    }

    /** Runs an execution that ends with a {@link CancellationException} if it is stopped. */
    public static void allowDuring(Runnable execution, @Nullable Duration limit, BooleanSupplier isCancelled) {
        Stop outer = CURRENT.get();
        Stop stop = new Stop(limit, isCancelled);
        CURRENT.set(stop);
        try {
            execution.run();
        } catch (Signal signal) {
            throw new CancellationException("The execution was stopped because " + stop.reason() + ".");
        } finally {
            CURRENT.set(outer);
        }
    }

    /** Returns what may stop the execution that this thread is running, if anything can. */
    public static @Nullable Stop current() {
        return CURRENT.get();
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
        return thread.isInterrupted() || isCancelled.getAsBoolean() || isLate();
    }

    private boolean isLate() {
        return limit != null && Duration.ofNanos(System.nanoTime() - start).compareTo(limit) > 0;
    }

    private String reason() {
        if (thread.isInterrupted()) {
            return "its thread was interrupted";
        }
        return limit != null && isLate() ? "it ran past its limit of " + limit.toMillis() + " ms" : "it was cancelled";
    }
}
