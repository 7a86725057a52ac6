package dev.updraft.jvm;

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.util.Arrays;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;
import org.objectweb.asm.Type;

/**
 * A call in one of {@link Tracker}'s copies. It goes to the copy of whichever method or lambda it reaches, which is
 * looked for when the call is made, so that overrides and recursion are followed too.
 */
final class TrackedCall {
    private static final MethodHandle TARGET = Internals.method(TrackedCall.class.getName(), "target", Object.class);
    private static final MethodHandle SET_EXACT = Internals.method(Progress.class.getName(), "setExact", boolean.class);

    private final Callee callee;
    private final boolean hasReceiver;
    private final MethodHandle ordinary;

    /** By the receiver's class, or {@code Void} for none. */
    private final Map<Class<?>, MethodHandle> targets = new ConcurrentHashMap<>();

    TrackedCall(Callee callee, boolean hasReceiver, MethodHandle ordinary) {
        this.callee = callee;
        this.hasReceiver = hasReceiver;
        this.ordinary = ordinary;
    }

    /** Returns a handle that makes the call. */
    MethodHandle invoker() {
        MethodHandle target = hasReceiver
                ? TARGET.bindTo(this)
                        .asType(MethodType.methodType(
                                MethodHandle.class, ordinary.type().parameterType(0)))
                : MethodHandles.insertArguments(TARGET, 0, this, null);
        return MethodHandles.foldArguments(MethodHandles.exactInvoker(ordinary.type()), target);
    }

    MethodHandle target(@Nullable Object receiver) {
        if (hasReceiver && receiver == null) {
            return ordinary;
        }
        Class<?> type = receiver == null ? Void.class : receiver.getClass();
        MethodHandle target = targets.get(type);
        if (target == null) {
            // Not computed inside the map: loading classes under its lock could deadlock.
            Lambda lambda = callee.isAbstract() ? Lambda.of(type) : null;
            target = lambda == null ? choose(callee.resolve(type)) : choose(lambda);
            targets.put(type, target);
        }
        return target;
    }

    private MethodHandle choose(@Nullable Code code) {
        if (Tracker.staysInStep(code)) {
            return asOperation(ordinary);
        }
        MethodHandle tracked = code == null ? null : Tracker.track(code);
        return tracked == null ? ordinary : tracked.asType(ordinary.type());
    }

    /** The lambda's method takes what was captured, and then the call's arguments. */
    private MethodHandle choose(Lambda lambda) {
        MethodHandle method = lambda.method();
        boolean isStatic = method.type().parameterCount()
                == Type.getArgumentCount(lambda.target().descriptor());
        MethodHandle body = new TrackedCall(lambda.target(), !isStatic, method).invoker();
        int captures = lambda.captures().size();
        for (int k = 0; k < captures; k++) {
            MethodHandle getter = lambda.captures().get(k).getter();
            body = MethodHandles.filterArguments(
                    body,
                    k,
                    getter.asType(getter.type().changeReturnType(body.type().parameterType(k))));
        }
        int[] sources = new int[body.type().parameterCount()];
        Arrays.setAll(sources, k -> Math.max(k - captures + 1, 0));
        MethodType withLambda = body.type().dropParameterTypes(0, captures).insertParameterTypes(0, Object.class);
        return MethodHandles.permuteArguments(body, withLambda, sources).asType(ordinary.type());
    }

    /** Returns a subgroup operation that runs with the item's progress marked as exact. */
    private static MethodHandle asOperation(MethodHandle operation) {
        MethodHandle marked = MethodHandles.foldArguments(operation, MethodHandles.insertArguments(SET_EXACT, 0, true));
        Class<?> result = operation.type().returnType();
        MethodHandle unmark = MethodHandles.insertArguments(SET_EXACT, 0, false);
        return MethodHandles.filterReturnValue(
                marked,
                result == void.class ? unmark : MethodHandles.foldArguments(MethodHandles.identity(result), unmark));
    }
}
