package dev.updraft.plan;

import dev.updraft.engine.Task;
import java.lang.reflect.Field;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Compares the lambdas of one class. A lambda that captures is a new object each time, but usually means the same. */
@SuppressWarnings("ReferenceEquality") // Arrays are known by identity.
final class Captures {
    /** Null if the class is not a lambda's, or is closed to reflection. */
    private final Field @Nullable [] fields;

    Captures(Class<?> code) {
        boolean readable = code.isHidden() && code.isSynthetic();
        Field[] declared = readable ? code.getDeclaredFields() : new Field[0];
        for (Field field : declared) {
            readable &= field.trySetAccessible();
        }
        fields = readable ? declared : null;
    }

    /** Tells whether two values are one object, or equal scalars. */
    static boolean isSame(@Nullable Object a, @Nullable Object b) {
        return a == b || (a != null && Task.isScalar(a) && a.equals(b));
    }

    /** Tells whether either of two instances can stand for the other. */
    boolean match(Object a, Object b) {
        if (a == b || fields == null) {
            return a == b;
        }
        for (Field field : fields) {
            if (!isSame(read(field, a), read(field, b))) {
                return false;
            }
        }
        return true;
    }

    /** Returns what an instance captured, as far as that can be read. */
    List<@Nullable Object> of(Object code) {
        List<@Nullable Object> values = new ArrayList<>();
        for (Field field : fields == null ? new Field[0] : fields) {
            values.add(read(field, code));
        }
        return values;
    }

    private static @Nullable Object read(Field field, Object code) {
        try {
            return field.get(code);
        } catch (IllegalAccessException e) {
            throw new LinkageError("An accessible field cannot be read", e);
        }
    }
}
