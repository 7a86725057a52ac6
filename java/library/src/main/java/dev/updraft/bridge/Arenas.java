package dev.updraft.bridge;

import java.lang.invoke.VarHandle;
import java.lang.reflect.Array;
import java.lang.reflect.Field;

/**
 * Builds the objects that a task has kept in an arena, where they are an array for each field. They may refer to each
 * other, so the native library first has them all created, and then has them filled in.
 */
@SuppressWarnings("unused")
final class Arenas {
    private Arenas() {}

    /** The kernel has run the constructors. */
    static Object[] instances(Class<?> type, int count) throws Throwable {
        Object[] all = new Object[count];
        for (int i = 0; i < count; i++) {
            all[i] = Heap.allocate(type);
        }
        return all;
    }

    static Object[] arrays(Class<?> type, int[] lengths) {
        Object[] all = new Object[lengths.length];
        for (int i = 0; i < all.length; i++) {
            all[i] = Array.newInstance(type.componentType(), lengths[i]);
        }
        return all;
    }

    static void setField(Object[] all, Field field, Object values) throws Throwable {
        long offset = Heap.offsetOf(field);
        long base = Heap.baseOf(values.getClass());
        char type = Heap.typeOf(field);
        for (int i = 0; i < all.length; i++) {
            if (values instanceof Object[] references) {
                Heap.setReference(all[i], offset, references[i]);
            } else {
                Heap.setBits(all[i], offset, type, Heap.bits(values, base + (long) i * Heap.sizeOf(type), type));
            }
        }
        // No constructor has run that would have published the final fields.
        VarHandle.releaseFence();
    }

    /** The elements of all the arrays lie one after another. */
    static void setElements(Object[] all, Object elements) {
        int start = 0;
        for (Object array : all) {
            int length = Array.getLength(array);
            System.arraycopy(elements, start, array, 0, length);
            start += length;
        }
    }
}
