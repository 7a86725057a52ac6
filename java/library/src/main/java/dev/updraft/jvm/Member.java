package dev.updraft.jvm;

import java.lang.invoke.MethodHandle;
import java.lang.reflect.Field;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;
import org.objectweb.asm.tree.FieldInsnNode;

/** A field, whatever its access. There is one instance for each, however code spells it. */
final class Member {
    private static final ClassValue<Map<String, Member>> DECLARED = new ClassValue<>() {
        @Override
        protected Map<String, Member> computeValue(Class<?> type) {
            return new ConcurrentHashMap<>();
        }
    };

    /** A value attached to a class of the JDK would keep this library's loader alive. */
    private static final Map<Field, Member> OF_JDK = new ConcurrentHashMap<>();

    final Field field;
    private volatile @Nullable MethodHandle getter;
    private volatile @Nullable MethodHandle setter;

    private Member(Field field) {
        this.field = field;
    }

    /** Returns the field that an instruction in {@code user} means, or null if it cannot be found. */
    static @Nullable Member of(FieldInsnNode access, Class<?> user) {
        try {
            Field field = resolve(ClassFiles.load(access.owner, user), access.name);
            return field == null ? null : of(field);
        } catch (LinkageError aFieldsTypeIsMissing) {
            return null;
        }
    }

    static Member of(Field field) {
        return ClassFiles.isJdk(field.getDeclaringClass())
                ? OF_JDK.computeIfAbsent(field, Member::new)
                : DECLARED.get(field.getDeclaringClass()).computeIfAbsent(field.getName(), _ -> new Member(field));
    }

    /** Searches in the order of the JVM's specification, section 5.4.3.2. */
    private static @Nullable Field resolve(@Nullable Class<?> type, String name) {
        if (type == null) {
            return null;
        }
        for (Field field : type.getDeclaredFields()) {
            if (field.getName().equals(name)) {
                return field;
            }
        }
        for (Class<?> face : type.getInterfaces()) {
            Field constant = resolve(face, name);
            if (constant != null) {
                return constant;
            }
        }
        return resolve(type.getSuperclass(), name);
    }

    boolean isInitialised() {
        return Internals.isInitialised(field.getDeclaringClass());
    }

    /** Reads the field. A static one has no owner, and an owner of the wrong class gives null. */
    @Nullable
    Object get(@Nullable Object owner) {
        if (owner != null && !field.getDeclaringClass().isInstance(owner)) {
            return null;
        }
        try {
            return (Object) getter().invokeExact(owner);
        } catch (Throwable thrown) {
            throw Internals.rethrow(thrown);
        }
    }

    /** Returns {@code Object -> Object}, which reads the field. */
    MethodHandle getter() {
        MethodHandle known = getter;
        if (known == null) {
            known = Internals.getter(field);
            getter = known;
        }
        return known;
    }

    /** Writes an instance field. */
    void set(Object owner, @Nullable Object value) {
        MethodHandle known = setter;
        if (known == null) {
            known = Internals.setter(field.getDeclaringClass(), field.getName(), field.getType());
            setter = known;
        }
        try {
            known.invokeExact(owner, value);
        } catch (Throwable thrown) {
            throw Internals.rethrow(thrown);
        }
    }
}
