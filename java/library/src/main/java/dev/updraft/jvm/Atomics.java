package dev.updraft.jvm;

import dev.updraft.kernel.Intrinsics;
import dev.updraft.memory.Elements;
import java.lang.foreign.ValueLayout;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.util.Objects;

/** The JVM's side of the atomic operations in {@link Intrinsics}, which documents them. Each is a compare-and-swap loop. */
public final class Atomics {
    private static final VarHandle INT_ARRAY = MethodHandles.arrayElementVarHandle(int[].class);
    private static final VarHandle INT_SEGMENT = ValueLayout.JAVA_INT.varHandle();
    private static final VarHandle LONG_ARRAY = MethodHandles.arrayElementVarHandle(long[].class);
    private static final VarHandle LONG_SEGMENT = ValueLayout.JAVA_LONG.varHandle();
    private static final VarHandle FLOAT_ARRAY = MethodHandles.arrayElementVarHandle(float[].class);
    private static final VarHandle FLOAT_SEGMENT = ValueLayout.JAVA_FLOAT.varHandle();
    private static final VarHandle DOUBLE_ARRAY = MethodHandles.arrayElementVarHandle(double[].class);
    private static final VarHandle DOUBLE_SEGMENT = ValueLayout.JAVA_DOUBLE.varHandle();

    private Atomics() {}

    /** Updates an element, and returns its previous value. */
    public static int updateInt(int operation, Object array, int index, int value) {
        int seen = array instanceof Elements elements ? elements.getInt(index) : ((int[]) array)[index];
        while (true) {
            int witness = compareAndExchangeInt(array, index, seen, (int) combine(operation, seen, value));
            if (witness == seen) {
                return seen;
            }
            seen = witness;
        }
    }

    /** Replaces an element if it equals {@code expected}, and returns its previous value. */
    public static int compareAndExchangeInt(Object array, int index, int expected, int value) {
        return array instanceof Elements elements
                ? (int) INT_SEGMENT.compareAndExchange(elements.segment(), offset(elements, index), expected, value)
                : (int) INT_ARRAY.compareAndExchange((int[]) array, index, expected, value);
    }

    /** Updates an element, and returns its previous value. */
    public static long updateLong(int operation, Object array, int index, long value) {
        long seen = array instanceof Elements elements ? elements.getLong(index) : ((long[]) array)[index];
        while (true) {
            long witness = compareAndExchangeLong(array, index, seen, combine(operation, seen, value));
            if (witness == seen) {
                return seen;
            }
            seen = witness;
        }
    }

    /** Replaces an element if it equals {@code expected}, and returns its previous value. */
    public static long compareAndExchangeLong(Object array, int index, long expected, long value) {
        return array instanceof Elements elements
                ? (long) LONG_SEGMENT.compareAndExchange(elements.segment(), offset(elements, index), expected, value)
                : (long) LONG_ARRAY.compareAndExchange((long[]) array, index, expected, value);
    }

    /** Updates an element, and returns its previous value. */
    public static float updateFloat(int operation, Object array, int index, float value) {
        float seen = array instanceof Elements elements ? elements.getFloat(index) : ((float[]) array)[index];
        while (true) {
            float witness = compareAndExchangeFloat(array, index, seen, (float) combine(operation, seen, value));
            if (Float.floatToRawIntBits(witness) == Float.floatToRawIntBits(seen)) {
                return seen;
            }
            seen = witness;
        }
    }

    /** Replaces an element if it has the bits of {@code expected}, and returns its previous value. */
    public static float compareAndExchangeFloat(Object array, int index, float expected, float value) {
        return array instanceof Elements elements
                ? (float) FLOAT_SEGMENT.compareAndExchange(elements.segment(), offset(elements, index), expected, value)
                : (float) FLOAT_ARRAY.compareAndExchange((float[]) array, index, expected, value);
    }

    /** Updates an element, and returns its previous value. */
    public static double updateDouble(int operation, Object array, int index, double value) {
        double seen = array instanceof Elements elements ? elements.getDouble(index) : ((double[]) array)[index];
        while (true) {
            double witness = compareAndExchangeDouble(array, index, seen, combine(operation, seen, value));
            if (Double.doubleToRawLongBits(witness) == Double.doubleToRawLongBits(seen)) {
                return seen;
            }
            seen = witness;
        }
    }

    /** Replaces an element if it has the bits of {@code expected}, and returns its previous value. */
    public static double compareAndExchangeDouble(Object array, int index, double expected, double value) {
        return array instanceof Elements elements
                ? (double)
                        DOUBLE_SEGMENT.compareAndExchange(elements.segment(), offset(elements, index), expected, value)
                : (double) DOUBLE_ARRAY.compareAndExchange((double[]) array, index, expected, value);
    }

    private static long offset(Elements elements, int index) {
        return (long) Objects.checkIndex(index, elements.length()) * Elements.sizeOf(elements.type());
    }

    private static long combine(int operation, long old, long value) {
        return switch (operation) {
            case Intrinsics.ADD -> old + value;
            case Intrinsics.MIN -> Math.min(old, value);
            case Intrinsics.MAX -> Math.max(old, value);
            case Intrinsics.AND -> old & value;
            case Intrinsics.OR -> old | value;
            case Intrinsics.XOR -> old ^ value;
            case Intrinsics.EXCHANGE -> value;
            default -> throw new IllegalArgumentException("Not an atomic operation: " + operation);
        };
    }

    /** Serves floats too: a sum of two floats, rounded to double and then to float, is their float sum. */
    private static double combine(int operation, double old, double value) {
        return switch (operation) {
            case Intrinsics.ADD -> old + value;
            case Intrinsics.MIN -> Math.min(old, value);
            case Intrinsics.MAX -> Math.max(old, value);
            case Intrinsics.EXCHANGE -> value;
            default -> throw new IllegalArgumentException("Not an atomic operation on floats: " + operation);
        };
    }
}
