package dev.updraft.bridge;

import java.lang.reflect.Field;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Reads and writes one field of many objects, for the native library, whose every access would be a call into the JVM.
 * The fields are already accessible. An object that lacks the field is passed over.
 */
@SuppressWarnings("unused")
final class Columns {
    private Columns() {}

    static @Nullable Object[] references(@Nullable Object[] members, Field field) throws Throwable {
        Class<?> owner = field.getDeclaringClass();
        long offset = Heap.offsetOf(field);
        @Nullable Object[] values = new Object[members.length];
        Helpers.forRanges(members.length, (start, end) -> {
            for (int i = start; i < end; i++) {
                Object member = members[i];
                values[i] = member != null && owner.isInstance(member) ? Heap.reference(member, offset) : null;
            }
        });
        return values;
    }

    /** Gives the marked members new values, which have the field's type. One that occurs twice gets its first. */
    static void setReferences(@Nullable Object[] members, Field field, @Nullable Object[] values, byte[] isChanged)
            throws Throwable {
        Class<?> owner = field.getDeclaringClass();
        long offset = Heap.offsetOf(field);
        for (int i = members.length - 1; i >= 0; i--) {
            Object member = members[i];
            if (isChanged[i] != 0 && member != null && owner.isInstance(member)) {
                Heap.setReference(member, offset, field.getType().cast(values[i]));
            }
        }
    }

    /** Writes a primitive field of each member, or zero, to an array at an address. */
    static void pack(@Nullable Object[] members, Field field, long address) throws Throwable {
        Class<?> owner = field.getDeclaringClass();
        char type = Heap.typeOf(field);
        long offset = Heap.offsetOf(field);
        long size = Heap.sizeOf(type);
        Helpers.forRanges(members.length, (start, end) -> {
            for (int i = start; i < end; i++) {
                Object member = members[i];
                long bits = owner.isInstance(member) ? Heap.bits(member, offset, type) : 0;
                Heap.setBits(null, address + i * size, type, bits);
            }
        });
    }

    /** Gives the members at some positions new values, in order. */
    static void setBits(@Nullable Object[] members, Field field, long[] positions, long[] bits) throws Throwable {
        Class<?> owner = field.getDeclaringClass();
        char type = Heap.typeOf(field);
        long offset = Heap.offsetOf(field);
        for (int i = 0; i < positions.length; i++) {
            Object member = members[(int) positions[i]];
            if (owner.isInstance(member)) {
                Heap.setBits(member, offset, type, bits[i]);
            }
        }
    }

    /** The members, followed by all else that they lead to through some fields and the arrays that those hold. */
    static @Nullable Object[] closure(@Nullable Object[] members, Field[] links) throws IllegalAccessException {
        List<@Nullable Object> all = new ArrayList<>(Arrays.asList(members));
        Set<@Nullable Object> seen = Collections.newSetFromMap(new IdentityHashMap<>());
        seen.addAll(all);
        seen.add(null);
        for (int next = 0; next < all.size(); next++) {
            Object object = all.get(next);
            if (object instanceof Object[] elements) {
                Arrays.stream(elements).filter(seen::add).forEach(all::add);
            }
            for (Field link : links) {
                Object target = link.getDeclaringClass().isInstance(object) ? link.get(object) : null;
                if (seen.add(target)) {
                    all.add(target);
                }
            }
        }
        return all.toArray();
    }
}
