package dev.updraft.engine;

import dev.updraft.memory.Elements;
import java.lang.foreign.MemorySegment;
import java.lang.reflect.Array;
import uk.ac.manchester.tornado.api.types.arrays.TornadoNativeArray;

/** Treats the two kinds of array that a device can hold alike: primitive arrays and off-heap ones. */
public final class HostArrays {
    private HostArrays() {}

    /** Tells whether an object is of either kind. */
    public static boolean isArray(Object object) {
        return object instanceof TornadoNativeArray || (object.getClass().isArray() && !(object instanceof Object[]));
    }

    /** Returns the number of elements. */
    public static int length(Object array) {
        return array instanceof TornadoNativeArray offHeap ? offHeap.getSize() : Array.getLength(array);
    }

    /** Returns the size of one element in bytes. */
    public static int elementBytes(Object array) {
        if (array instanceof TornadoNativeArray offHeap) {
            return offHeap.getElementSize();
        }
        char type = array.getClass().componentType().descriptorString().charAt(0);
        return type == 'Z' ? 1 : Elements.sizeOf(type);
    }

    /** Returns the size that limits and the profiler count, which includes an off-heap array's header. */
    public static long reportedBytes(Object array) {
        long header = array instanceof TornadoNativeArray ? TornadoNativeArray.ARRAY_HEADER : 0;
        return header + (long) length(array) * elementBytes(array);
    }

    /** Returns the memory of the elements, which must be numbers. */
    public static MemorySegment segment(Object array) {
        return switch (array) {
            case byte[] bytes -> MemorySegment.ofArray(bytes);
            case char[] chars -> MemorySegment.ofArray(chars);
            case short[] shorts -> MemorySegment.ofArray(shorts);
            case int[] ints -> MemorySegment.ofArray(ints);
            case long[] longs -> MemorySegment.ofArray(longs);
            case float[] floats -> MemorySegment.ofArray(floats);
            case double[] doubles -> MemorySegment.ofArray(doubles);
            default -> ((TornadoNativeArray) array).getSegment();
        };
    }

    /** Copies elements between two arrays of one class. */
    public static void copy(Object from, long fromIndex, Object to, long toIndex, long count) {
        if (from instanceof TornadoNativeArray source && to instanceof TornadoNativeArray target) {
            long size = source.getElementSize();
            MemorySegment.copy(
                    source.getSegment(), fromIndex * size, target.getSegment(), toIndex * size, count * size);
        } else {
            System.arraycopy(from, (int) fromIndex, to, (int) toIndex, (int) count);
        }
    }
}
