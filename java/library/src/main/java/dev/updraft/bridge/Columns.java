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

    static @Nullable Object[] references(@Nullable Object[] members, Field field) throws IllegalAccessException {
        Class<?> owner = field.getDeclaringClass();
        @Nullable Object[] values = new Object[members.length];
        for (int i = 0; i < members.length; i++) {
            values[i] = owner.isInstance(members[i]) ? field.get(members[i]) : null;
        }
        return values;
    }

    static long[] bits(@Nullable Object[] members, Field field) throws IllegalAccessException {
        Class<?> owner = field.getDeclaringClass();
        char type = field.getType().descriptorString().charAt(0);
        long[] bits = new long[members.length];
        for (int i = 0; i < members.length; i++) {
            Object member = members[i];
            if (owner.isInstance(member)) {
                bits[i] = switch (type) {
                    case 'Z' -> field.getBoolean(member) ? 1 : 0;
                    case 'F' -> Float.floatToRawIntBits(field.getFloat(member));
                    case 'D' -> Double.doubleToRawLongBits(field.getDouble(member));
                    default -> field.getLong(member);
                };
            }
        }
        return bits;
    }

    /** Gives the members at some positions new values, in order. */
    static void setBits(@Nullable Object[] members, Field field, long[] positions, long[] bits)
            throws IllegalAccessException {
        Class<?> owner = field.getDeclaringClass();
        char type = field.getType().descriptorString().charAt(0);
        for (int i = 0; i < positions.length; i++) {
            Object member = members[(int) positions[i]];
            if (owner.isInstance(member)) {
                switch (type) {
                    case 'Z' -> field.setBoolean(member, (bits[i] & 1) != 0);
                    case 'B' -> field.setByte(member, (byte) bits[i]);
                    case 'S' -> field.setShort(member, (short) bits[i]);
                    case 'C' -> field.setChar(member, (char) bits[i]);
                    case 'I' -> field.setInt(member, (int) bits[i]);
                    case 'F' -> field.setFloat(member, Float.intBitsToFloat((int) bits[i]));
                    case 'D' -> field.setDouble(member, Double.longBitsToDouble(bits[i]));
                    default -> field.setLong(member, bits[i]);
                }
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
