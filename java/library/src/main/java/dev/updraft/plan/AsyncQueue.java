package dev.updraft.plan;

import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executor;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.function.Consumer;

/** Runs one plan's asynchronous executions in order. They block in drivers, so they get platform threads. */
final class AsyncQueue {
    private static final Executor THREADS = Executors.newCachedThreadPool(Thread.ofPlatform()
            .name("updraft-async-", 0)
            .daemon()
            .inheritInheritableThreadLocals(false)
            .factory());

    /** Completes, always normally, when the last execution so far is over. */
    private volatile CompletableFuture<?> tail = CompletableFuture.completedFuture(true);

    /** The execution is given its future, to see whether that has been cancelled. */
    synchronized <T> CompletableFuture<T> submit(Consumer<Future<?>> execution, T result) {
        CompletableFuture<T> outcome = new CompletableFuture<>();
        CompletableFuture<Boolean> over = new CompletableFuture<>();
        var _ = tail.thenRunAsync(() -> run(execution, over, outcome, result), THREADS);
        tail = over;
        return outcome;
    }

    /** The queue moves on before the user's callbacks run, so that they may use or close the plan. */
    private static <T> void run(
            Consumer<Future<?>> execution, CompletableFuture<Boolean> over, CompletableFuture<T> outcome, T result) {
        try {
            if (!outcome.isDone()) {
                execution.accept(outcome);
            }
        } catch (Throwable failure) {
            over.complete(true);
            outcome.completeExceptionally(failure);
            return;
        }
        over.complete(true);
        outcome.complete(result);
    }

    boolean isIdle() {
        return tail.isDone();
    }

    void await() {
        tail.join();
    }
}
