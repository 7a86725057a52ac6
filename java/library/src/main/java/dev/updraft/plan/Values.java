package dev.updraft.plan;

import dev.updraft.engine.HostArrays;
import dev.updraft.engine.Task;
import dev.updraft.engine.ValueTask;
import dev.updraft.jvm.JvmEngine;
import java.lang.invoke.MethodType;
import java.lang.reflect.Method;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/** Brings the value of an {@code Updraft.call} back from a device, in a field or an array that a task stores it in. */
public final class Values {
    private static final ClassValue<Site> SITES = new ClassValue<>() {
        @Override
        protected Site computeValue(Class<?> code) {
            return new Site(code);
        }
    };

    private Values() {}

    private static final class Site {
        final Class<?> type;
        final boolean isLambda;

        /** The room that an array needed lately. Its length is known only once the task has run. */
        volatile int capacity = 1024;

        Site(Class<?> code) {
            Class<?> ofLambda = JvmEngine.resultOfLambda(code);
            Class<?> result = ofLambda == null ? Object.class : ofLambda;
            for (Method method : ofLambda == null ? code.getMethods() : new Method[0]) {
                boolean isCall = method.getName().equals(Supplier.class.isAssignableFrom(code) ? "get" : "apply");
                result = isCall && !method.isBridge() ? method.getReturnType() : result;
            }
            type = MethodType.methodType(result).wrap().returnType();
            isLambda = ofLambda != null;
        }
    }

    private abstract static class Receiver implements ValueTask {
        final Supplier<?> supplier;
        private final Task call;
        boolean ranOnJvm;

        @Nullable
        Object value;

        Receiver(Supplier<?> supplier, Task call) {
            this.supplier = supplier;
            this.call = call;
        }

        @Override
        public Task call() {
            return call;
        }

        @Override
        public void accept(@Nullable Object result) {
            ranOnJvm = true;
            value = result;
        }
    }

    private static final class AnyValue extends Receiver {
        AnyValue(Supplier<?> supplier, Task call) {
            super(supplier, call);
        }

        @Override
        public void apply() {
            // The compiler starts again when it finds that a field is written, which is cheap this early.
            value = null;
            value = supplier.get();
        }
    }

    /** An array of numbers comes back faster in one that the task is given, and may be off the heap. */
    private static final class NewArray extends Receiver {
        final Object room;

        /** Holds -1 for null. */
        final int[] length = new int[1];

        NewArray(Supplier<?> supplier, Task call, Object room) {
            super(supplier, call);
            this.room = room;
        }

        @Override
        public void apply() {
            Object result = supplier.get();
            length[0] = result == null ? -1 : ArrayResults.copy(result, room);
        }
    }

    /**
     * Runs a call on the default device, and returns its value.
     *
     * @param code what the user gave
     * @param supplier a lambda that applies it to the arguments
     */
    @SuppressWarnings({"unchecked", "NullAway"}) // The value is the supplier's, or equal to it.
    public static <R> R call(Object code, Object[] arguments, Supplier<R> supplier) {
        Site site = SITES.get(Require.given(code, "The task's code").getClass());
        Task call = site.isLambda ? new Task(Call.TASK, code, arguments) : new Task(Call.TASK, supplier, new Object[0]);
        if (ArrayResults.canHold(site.type)) {
            return (R) callForArray(site, code, supplier, call);
        }
        AnyValue task = new AnyValue(supplier, call);
        OneOffs.run(code.getClass(), task, new Object[0]);
        return (R) task.value;
    }

    private static @Nullable Object callForArray(Site site, Object code, Supplier<?> supplier, Task call) {
        for (int capacity = site.capacity; ; ) {
            NewArray task = new NewArray(supplier, call, ArrayResults.allocate(site.type, capacity));
            try {
                OneOffs.run(code.getClass(), task, new Object[0]);
            } catch (ArrayResults.NoRoom tooLong) {
                // A kernel that fails has changed nothing on the host.
                capacity = Integer.parseInt(String.valueOf(tooLong.getMessage()));
                continue;
            }
            int length = task.length[0];
            if (task.ranOnJvm || length < 0) {
                return task.value;
            }
            site.capacity = length < capacity / 2 ? 2 * length : capacity;
            return length == capacity ? task.room : HostArrays.copyOf(task.room, 0, length);
        }
    }
}
