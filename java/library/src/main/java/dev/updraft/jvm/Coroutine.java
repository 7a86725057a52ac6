package dev.updraft.jvm;

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodType;

/**
 * A call that can be suspended, on the continuations that virtual threads are made of. Unlike threads, these stay on
 * the caller's thread and take turns in a fixed order, so a work-group needs no locks and its result is repeatable.
 */
final class Coroutine {
    private static final String CONTINUATION = "jdk.internal.vm.Continuation";
    private static final String SCOPE_CLASS = "jdk.internal.vm.ContinuationScope";
    private static final Object SCOPE = Internals.call(Internals.constructor(SCOPE_CLASS, String.class), "work-item");

    private static final MethodHandle CREATE = Internals.constructor(CONTINUATION, SCOPE.getClass(), Runnable.class)
            .bindTo(SCOPE)
            .asType(MethodType.methodType(Object.class, Runnable.class));
    private static final MethodHandle RUN =
            Internals.method(CONTINUATION, "run").asType(MethodType.methodType(void.class, Object.class));
    private static final MethodHandle YIELD = Internals.method(CONTINUATION, "yield", SCOPE.getClass())
            .bindTo(SCOPE)
            .asType(MethodType.methodType(void.class));

    private final Object continuation;

    Coroutine(Runnable body) throws Throwable {
        continuation = (Object) CREATE.invokeExact(body);
    }

    /** Runs the body until it returns, throws or calls {@link #suspend}. */
    void resume() throws Throwable {
        RUN.invokeExact(continuation);
    }

    /** Returns from the current coroutine's {@link #resume}. */
    static void suspend() {
        try {
            YIELD.invokeExact();
        } catch (Throwable thrown) {
            throw Internals.rethrow(thrown);
        }
    }
}
