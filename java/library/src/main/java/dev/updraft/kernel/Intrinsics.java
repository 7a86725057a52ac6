package dev.updraft.kernel;

import dev.updraft.jvm.Atomics;
import dev.updraft.jvm.WorkItem;
import java.util.Locale;
import uk.ac.manchester.tornado.api.types.HalfFloat;
import uk.ac.manchester.tornado.api.types.vectors.Half2;

/**
 * The operations that plain Java cannot express. The compiler replaces calls to these methods by device instructions;
 * their bodies serve the JVM device, and a direct call on the host acts as the only thread of its grid.
 *
 * <p>An {@code axis} is 0, 1 or 2, for x, y or z. Axes, operations and the lengths of shared arrays must be known when
 * the kernel is compiled.
 */
public final class Intrinsics {
    /** The atomic operation that adds. */
    public static final int ADD = 0;
    /** The atomic operation that keeps the smaller value. */
    public static final int MIN = 1;
    /** The atomic operation that keeps the larger value. */
    public static final int MAX = 2;
    /** The atomic bitwise and, for integers. */
    public static final int AND = 3;
    /** The atomic bitwise or, for integers. */
    public static final int OR = 4;
    /** The atomic bitwise exclusive or, for integers. */
    public static final int XOR = 5;
    /** The atomic operation that replaces the value. */
    public static final int EXCHANGE = 6;

    private Intrinsics() {}

    /**
     * Marks the innermost loop around this call, in the calling method, as {@code @Parallel}. It is for languages that
     * cannot annotate a loop variable, such as Kotlin and Scala.
     */
    public static void parallel() {}

    /** Returns this thread's index in the grid, offset included. */
    public static int globalId(int axis) {
        return WorkItem.current().globalId(axis);
    }

    /** Returns this thread's index in its work-group. */
    public static int localId(int axis) {
        return WorkItem.current().localId(axis);
    }

    /** Returns the index of this thread's work-group. */
    public static int groupId(int axis) {
        return WorkItem.current().groupId(axis);
    }

    /** Returns the number of threads in the grid. */
    public static int globalSize(int axis) {
        return WorkItem.current().globalSize(axis);
    }

    /** Returns the number of threads in a work-group. */
    public static int localSize(int axis) {
        return WorkItem.current().localSize(axis);
    }

    /** Waits for the work-group, and makes its writes to shared arrays visible to it. */
    public static void localBarrier() {
        WorkItem.current().barrier();
    }

    /** Waits for the work-group, and makes its writes to all arrays visible to it. */
    public static void globalBarrier() {
        WorkItem.current().barrier();
    }

    /** Returns an array that the work-group shares. Its elements are unspecified until they are written. */
    public static byte[] sharedBytes(int length) {
        return (byte[]) WorkItem.current().sharedArray(byte.class, length);
    }

    /** Returns an array that the work-group shares. Its elements are unspecified until they are written. */
    public static short[] sharedShorts(int length) {
        return (short[]) WorkItem.current().sharedArray(short.class, length);
    }

    /** Returns an array that the work-group shares. Its elements are unspecified until they are written. */
    public static int[] sharedInts(int length) {
        return (int[]) WorkItem.current().sharedArray(int.class, length);
    }

    /** Returns an array that the work-group shares. Its elements are unspecified until they are written. */
    public static long[] sharedLongs(int length) {
        return (long[]) WorkItem.current().sharedArray(long.class, length);
    }

    /** Returns an array that the work-group shares. Its elements are unspecified until they are written. */
    public static float[] sharedFloats(int length) {
        return (float[]) WorkItem.current().sharedArray(float.class, length);
    }

    /** Returns an array that the work-group shares. Its elements are unspecified until they are written. */
    public static double[] sharedDoubles(int length) {
        return (double[]) WorkItem.current().sharedArray(double.class, length);
    }

    /** Returns an array that the work-group shares. Its elements are unspecified until they are written. */
    public static HalfFloat[] sharedHalves(int length) {
        return (HalfFloat[]) WorkItem.current().sharedArray(HalfFloat.class, length);
    }

    /** Returns an array that the work-group shares. Its elements are unspecified until they are written. */
    public static Half2[] sharedHalfPairs(int length) {
        return (Half2[]) WorkItem.current().sharedArray(Half2.class, length);
    }

    /**
     * Updates an element atomically, device-wide.
     *
     * @param operation {@link #ADD} or one of its siblings
     * @param array {@code int[]}, or the {@code Elements} of an off-heap array of that type
     * @return the element's previous value
     */
    public static int atomicInt(int operation, Object array, int index, int value) {
        return Atomics.updateInt(operation, array, index, value);
    }

    /**
     * Updates an element atomically, device-wide.
     *
     * @param operation {@link #ADD} or one of its siblings
     * @param array {@code long[]}, or the {@code Elements} of an off-heap array of that type
     * @return the element's previous value
     */
    public static long atomicLong(int operation, Object array, int index, long value) {
        return Atomics.updateLong(operation, array, index, value);
    }

    /**
     * Updates an element atomically, device-wide.
     *
     * @param operation {@link #ADD} or one of its siblings
     * @param array {@code float[]}, or the {@code Elements} of an off-heap array of that type
     * @return the element's previous value
     */
    public static float atomicFloat(int operation, Object array, int index, float value) {
        return Atomics.updateFloat(operation, array, index, value);
    }

    /**
     * Updates an element atomically, device-wide.
     *
     * @param operation {@link #ADD} or one of its siblings
     * @param array {@code double[]}, or the {@code Elements} of an off-heap array of that type
     * @return the element's previous value
     */
    public static double atomicDouble(int operation, Object array, int index, double value) {
        return Atomics.updateDouble(operation, array, index, value);
    }

    /**
     * Replaces an element atomically if it equals {@code expected}.
     *
     * @param array {@code int[]}, or the {@code Elements} of an off-heap array of that type
     * @return the element's previous value
     */
    public static int compareAndExchangeInt(Object array, int index, int expected, int value) {
        return Atomics.compareAndExchangeInt(array, index, expected, value);
    }

    /**
     * Replaces an element atomically if it equals {@code expected}.
     *
     * @param array {@code long[]}, or the {@code Elements} of an off-heap array of that type
     * @return the element's previous value
     */
    public static long compareAndExchangeLong(Object array, int index, long expected, long value) {
        return Atomics.compareAndExchangeLong(array, index, expected, value);
    }

    /** As {@link #compareAndExchangeInt}, comparing bits. */
    public static float compareAndExchangeFloat(Object array, int index, float expected, float value) {
        return Atomics.compareAndExchangeFloat(array, index, expected, value);
    }

    /** As {@link #compareAndExchangeInt}, comparing bits. */
    public static double compareAndExchangeDouble(Object array, int index, double expected, double value) {
        return Atomics.compareAndExchangeDouble(array, index, expected, value);
    }

    /** Prints to standard output after {@code tornado[x,y,z]> }. The format is a constant and the values are scalars. */
    @SuppressWarnings("AnnotateFormatMethod") // The annotation would be a dependency.
    public static void printf(String format, Object... values) {
        System.out.print("tornado[" + globalId(0) + "," + globalId(1) + "," + globalId(2) + "]> "
                + String.format(Locale.ROOT, format, values));
    }
}
