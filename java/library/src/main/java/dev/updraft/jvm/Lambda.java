package dev.updraft.jvm;

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodType;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * What a lambda or method reference calls. Its class is hidden and has no bytes, but its constant pool names only the
 * target, besides {@code Object}'s constructor and boxing.
 *
 * @param target the method that it calls, with the captured values and then its own arguments
 * @param method what makes that call
 * @param captures the fields that hold the captured values, in order
 */
record Lambda(Callee target, MethodHandle method, List<Member> captures) {
    private static final String POOL = "jdk.internal.reflect.ConstantPool";
    private static final MethodHandle POOL_OF = Internals.method("java.lang.Class", "getConstantPool");
    private static final MethodHandle SIZE = Internals.method(POOL, "getSize");
    private static final MethodHandle TAG_AT = Internals.method(POOL, "getTagAt", int.class);
    private static final MethodHandle METHOD_AT = Internals.method(POOL, "getMethodAt", int.class);
    private static final MethodHandle INFO_AT = Internals.method(POOL, "getMemberRefInfoAt", int.class);

    private static final ClassValue<Optional<Lambda>> KNOWN = new ClassValue<>() {
        @Override
        protected Optional<Lambda> computeValue(Class<?> type) {
            return Optional.ofNullable(read(type));
        }
    };

    /** Returns null for any other class, and for a lambda whose target is a constructor or cannot be told. */
    static @Nullable Lambda of(Class<?> type) {
        boolean lambda = type.isHidden() && type.isSynthetic() && !ClassFiles.isJdk(type);
        return lambda ? KNOWN.get(type).orElse(null) : null;
    }

    private static @Nullable Lambda read(Class<?> type) {
        Object pool = Internals.call(POOL_OF, type);
        List<Method> called = new ArrayList<>();
        int size = (Integer) Internals.call(SIZE, pool);
        for (int i = 1; i < size; i++) {
            if (Internals.call(TAG_AT, pool, i).toString().endsWith("METHODREF")
                    && !((String[]) Internals.call(INFO_AT, pool, i))[1].equals("<init>")
                    && Internals.call(METHOD_AT, pool, i) instanceof Method method
                    && !ClassFiles.isJdk(method.getDeclaringClass())) {
                called.add(method);
            }
        }
        if (called.size() != 1) {
            return null;
        }
        Method target = called.getFirst();
        String descriptor = MethodType.methodType(target.getReturnType(), target.getParameterTypes())
                .descriptorString();
        boolean virtual = (target.getModifiers() & (Modifier.STATIC | Modifier.PRIVATE)) == 0;
        return new Lambda(
                new Callee(target.getDeclaringClass(), target.getName(), descriptor, virtual),
                Internals.handle(target),
                Shape.of(type).slots);
    }
}
