package dev.updraft.engine;

import dev.updraft.memory.Elements;
import java.lang.foreign.MemorySegment;
import java.lang.reflect.Array;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.Collections;
import java.util.Comparator;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Set;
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

    /** Returns a new array of the same class with some of the elements. */
    public static Object copyOf(Object array, int from, int count) {
        Object copy = array instanceof TornadoNativeArray offHeap
                ? offHeap.withElements(Elements.allocate(offHeap.elements().type(), count))
                : Array.newInstance(array.getClass().componentType(), count);
        copy(array, from, copy, 0, count);
        return copy;
    }

    /** Tells whether two arrays of one class and length hold the same bits. */
    public static boolean areEqual(Object a, Object b) {
        return a instanceof boolean[] flags
                ? Arrays.equals(flags, (boolean[]) b)
                : segment(a).mismatch(segment(b)) < 0;
    }

    /** Makes an array equal to another of its class and length. If it is so already, it is not written. */
    public static void assign(Object from, Object to) {
        if (!areEqual(from, to)) {
            copy(from, 0, to, 0, length(from));
        }
    }

    /** Tells whether an object is an array of either kind that can be written. */
    public static boolean isWritable(Object object) {
        return object instanceof TornadoNativeArray offHeap
                ? !offHeap.getSegment().isReadOnly()
                : isArray(object);
    }

    /** Tells whether two arrays are views with some memory in common. */
    public static boolean overlap(Object a, Object b) {
        return a instanceof TornadoNativeArray left
                && b instanceof TornadoNativeArray right
                && left.getSegment().asOverlappingSlice(right.getSegment()).isPresent();
    }

    /** Returns how many of its own elements after the start of one view another view of the same memory starts. */
    public static long distance(Object from, Object to) {
        return from instanceof TornadoNativeArray offHeap
                ? (segment(to).address() - offHeap.getSegment().address()) / offHeap.getElementSize()
                : 0;
    }

    /** Returns each group of two or more off-heap arrays that are joined by the memory that they share. */
    public static List<List<Object>> overlapping(Collection<Object> offHeap) {
        List<Object> sorted = new ArrayList<>(offHeap);
        sorted.sort(Comparator.comparingLong(array -> segment(array).address()));
        List<List<Object>> groups = new ArrayList<>();
        long end = 0;
        for (Object array : sorted) {
            MemorySegment memory = segment(array);
            if (memory.address() >= end) {
                groups.add(new ArrayList<>());
            }
            groups.getLast().add(array);
            end = Math.max(end, memory.address() + memory.byteSize());
        }
        groups.removeIf(group -> group.size() == 1);
        return groups;
    }

    /** Returns an empty set that tells its objects apart by identity. */
    public static Set<Object> identitySet() {
        return Collections.newSetFromMap(new IdentityHashMap<>());
    }

    /** Returns such a set with some objects in it. */
    public static Set<Object> identitySet(Collection<?> objects) {
        Set<Object> set = identitySet();
        set.addAll(objects);
        return set;
    }
}
