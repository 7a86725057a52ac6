package dev.updraft.bridge;

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.reflect.Field;
import java.lang.reflect.Method;
import org.jspecify.annotations.Nullable;

/**
 * The JDK's own raw access to objects, which the JIT compiler makes plain loads and stores of. Reflection is several
 * times slower, and cannot fill a record. Nothing is checked, so callers test an object's class first.
 */
final class Heap {
    private static final MethodHandle OFFSET = method("objectFieldOffset", Field.class);
    /** Its result is an int or a long, depending on the JDK. */
    private static final MethodHandle BASE = method("arrayBaseOffset", Class.class);

    private static final MethodHandle COPY =
            method("copyMemory", Object.class, long.class, Object.class, long.class, long.class);
    private static final MethodHandle ALLOCATE = method("allocateInstance", Class.class);
    private static final MethodHandle GET_REFERENCE = method("getReference", Object.class, long.class);
    private static final MethodHandle GET_BYTE = method("getByte", Object.class, long.class);
    private static final MethodHandle GET_SHORT = method("getShort", Object.class, long.class);
    private static final MethodHandle GET_INT = method("getInt", Object.class, long.class);
    private static final MethodHandle GET_LONG = method("getLong", Object.class, long.class);
    private static final MethodHandle PUT_REFERENCE = method("putReference", Object.class, long.class, Object.class);
    private static final MethodHandle PUT_BYTE = method("putByte", Object.class, long.class, byte.class);
    private static final MethodHandle PUT_SHORT = method("putShort", Object.class, long.class, short.class);
    private static final MethodHandle PUT_INT = method("putInt", Object.class, long.class, int.class);
    private static final MethodHandle PUT_LONG = method("putLong", Object.class, long.class, long.class);

    private Heap() {}

    private static MethodHandle method(String name, Class<?>... parameters) {
        try {
            Class<?> type = Class.forName("jdk.internal.misc.Unsafe");
            Method instance = type.getMethod("getUnsafe");
            Method method = type.getMethod(name, parameters);
            Native.makeAccessible(instance);
            Native.makeAccessible(method);
            return MethodHandles.lookup().unreflect(method).bindTo(instance.invoke(null));
        } catch (ReflectiveOperationException e) {
            throw new LinkageError("This JDK lacks Unsafe." + name, e);
        }
    }

    /** The first character of the descriptor of a field's type. */
    static char typeOf(Field field) {
        return field.getType().isPrimitive()
                ? field.getType().descriptorString().charAt(0)
                : 'L';
    }

    static int sizeOf(char type) {
        return switch (type) {
            case 'Z', 'B' -> Byte.BYTES;
            case 'S', 'C' -> Short.BYTES;
            case 'I', 'F' -> Integer.BYTES;
            default -> Long.BYTES;
        };
    }

    static long offsetOf(Field field) throws Throwable {
        return (long) OFFSET.invokeExact(field);
    }

    /** The offset of the first element in an array of a type. */
    static long baseOf(Class<?> type) throws Throwable {
        return (long) BASE.invoke(type);
    }

    /** Copies between primitive arrays or addresses. */
    static void copy(@Nullable Object from, long fromOffset, @Nullable Object to, long toOffset, long bytes)
            throws Throwable {
        COPY.invokeExact(from, fromOffset, to, toOffset, bytes);
    }

    /** A new object whose constructor has not run. */
    static Object allocate(Class<?> type) throws Throwable {
        return (Object) ALLOCATE.invokeExact(type);
    }

    static @Nullable Object reference(Object holder, long offset) throws Throwable {
        return (Object) GET_REFERENCE.invokeExact(holder, offset);
    }

    static void setReference(Object holder, long offset, @Nullable Object value) throws Throwable {
        PUT_REFERENCE.invokeExact(holder, offset, value);
    }

    /** The bits of a number, extended as Java extends its type. With no holder, the offset is an address. */
    static long bits(@Nullable Object holder, long offset, char type) throws Throwable {
        return switch (type) {
            case 'Z', 'B' -> (byte) GET_BYTE.invokeExact(holder, offset);
            case 'S' -> (short) GET_SHORT.invokeExact(holder, offset);
            case 'C' -> Short.toUnsignedInt((short) GET_SHORT.invokeExact(holder, offset));
            case 'I', 'F' -> (int) GET_INT.invokeExact(holder, offset);
            default -> (long) GET_LONG.invokeExact(holder, offset);
        };
    }

    static void setBits(@Nullable Object holder, long offset, char type, long bits) throws Throwable {
        switch (type) {
            case 'Z' -> PUT_BYTE.invokeExact(holder, offset, (byte) (bits & 1));
            case 'B' -> PUT_BYTE.invokeExact(holder, offset, (byte) bits);
            case 'S', 'C' -> PUT_SHORT.invokeExact(holder, offset, (short) bits);
            case 'I', 'F' -> PUT_INT.invokeExact(holder, offset, (int) bits);
            default -> PUT_LONG.invokeExact(holder, offset, bits);
        }
    }
}
