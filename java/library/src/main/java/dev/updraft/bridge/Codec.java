package dev.updraft.bridge;

import java.lang.invoke.VarHandle;
import java.lang.reflect.Field;
import java.util.Arrays;
import java.util.ConcurrentModificationException;
import org.jspecify.annotations.Nullable;

/**
 * Turns plain values into the 32-bit words in which kernels hold them, and back. The native library builds one from the
 * compiler's layout. The first word is the number of the value's variant, or zero for null, and its fields follow.
 */
// Objects are known by identity, and the records are never compared.
@SuppressWarnings({"ArrayRecordComponent", "ReferenceEquality", "unused"})
final class Codec {
    private static final int WORD = Integer.BYTES;

    private final int words;

    /** The first word of an object that is of no variant. */
    private final int foreign;

    private Variant[] variants = {};

    private sealed interface Variant {}

    private record Constant(Object value) implements Variant {}

    /** One of the host's objects, by its position. */
    private record Member(Class<?> type, @Nullable Object[] all) implements Variant {}

    private record Instance(Class<?> type, Part[] parts, boolean isBox) implements Variant {}

    private record Part(long offset, char type, @Nullable Codec inner, int words) {}

    Codec(int words, int foreign) {
        this.words = words;
        this.foreign = foreign;
    }

    void addConstant(Object value) {
        add(new Constant(value));
    }

    void addMember(Class<?> type, @Nullable Object[] all) {
        add(new Member(type, all));
    }

    /** A field that holds a reference has a codec. */
    void addInstance(Class<?> type, Field[] fields, @Nullable Codec[] inners, boolean isBox) throws Throwable {
        Part[] parts = new Part[fields.length];
        for (int i = 0; i < parts.length; i++) {
            Codec inner = inners[i];
            char kind = Heap.typeOf(fields[i]);
            int size = inner == null ? Math.ceilDiv(Heap.sizeOf(kind), WORD) : inner.words;
            parts[i] = new Part(Heap.offsetOf(fields[i]), kind, inner, size);
        }
        add(new Instance(type, parts, isBox));
    }

    private void add(Variant variant) {
        variants = Arrays.copyOf(variants, variants.length + 1);
        variants[variants.length - 1] = variant;
    }

    /** Writes the first words of all the values to an address, then their second words, and so on. */
    void pack(@Nullable Object[] values, long address) {
        Helpers.forRanges(values.length, (start, end) -> {
            int[] own = new int[words];
            for (int i = start; i < end; i++) {
                Arrays.fill(own, 0);
                encode(values[i], own, 0);
                for (int word = 0; word < words; word++) {
                    Heap.setBits(null, address + ((long) word * values.length + i) * WORD, 'I', own[word]);
                }
            }
        });
    }

    /**
     * Replaces the values whose packed words differ from their own, and returns a mark for each of those.
     *
     * @param before the address of earlier words, from which they must differ too, or zero
     */
    byte[] unpack(@Nullable Object[] values, long address, long before) throws Throwable {
        byte[] isChanged = new byte[values.length];
        int[] now = new int[words];
        int[] other = new int[words];
        long stride = (long) values.length * WORD;
        for (int i = 0; i < values.length; i++) {
            read(address + (long) i * WORD, stride, now);
            if (before != 0 && Arrays.equals(now, read(before + (long) i * WORD, stride, other))) {
                continue;
            }
            Arrays.fill(other, 0);
            encode(values[i], other, 0);
            if (!Arrays.equals(now, other)) {
                values[i] = decode(now, 0);
                isChanged[i] = 1;
            }
        }
        // No constructor has run that would have published the final fields.
        VarHandle.releaseFence();
        return isChanged;
    }

    /** Fills an array with the values whose words lie one after another at an address. */
    void fill(@Nullable Object[] values, long address) throws Throwable {
        int[] own = new int[words];
        for (int i = 0; i < values.length; i++) {
            values[i] = decode(read(address + (long) i * words * WORD, WORD, own), 0);
        }
        VarHandle.releaseFence();
    }

    private static int[] read(long address, long stride, int[] to) throws Throwable {
        for (int word = 0; word < to.length; word++) {
            to[word] = (int) Heap.bits(null, address + word * stride, 'I');
        }
        return to;
    }

    /** Leaves the words that the value does not use as they are. */
    private void encode(@Nullable Object value, int[] to, int at) throws Throwable {
        if (value == null) {
            return;
        }
        for (int number = 1; number <= variants.length; number++) {
            Variant variant = variants[number - 1];
            if (variant instanceof Constant constant && constant.value == value) {
                to[at] = number;
                return;
            } else if (variant instanceof Instance instance && instance.type == value.getClass()) {
                to[at] = number;
                encodeFields(value, instance.parts, to, at + 1);
                return;
            }
        }
        to[at] = foreign;
    }

    private static void encodeFields(Object value, Part[] parts, int[] to, int at) throws Throwable {
        for (Part part : parts) {
            if (part.inner != null) {
                part.inner.encode(Heap.reference(value, part.offset), to, at);
            } else {
                long bits = Heap.bits(value, part.offset, part.type);
                // The high word comes first, since a narrow number has none.
                to[at + part.words - 1] = (int) (bits >> Integer.SIZE);
                to[at] = (int) bits;
            }
            at += part.words;
        }
    }

    private @Nullable Object decode(int[] from, int at) throws Throwable {
        Variant variant = from[at] > 0 && from[at] <= variants.length ? variants[from[at] - 1] : null;
        if (variant instanceof Instance instance) {
            Part[] parts = instance.parts;
            return instance.isBox ? box(parts[0].type, bitsOf(parts[0], from, at + 1)) : build(instance, from, at + 1);
        } else if (variant instanceof Member member) {
            Object found = member.all[from[at + 1]];
            if (!member.type.isInstance(found)) {
                throw new ConcurrentModificationException("An array of objects changed while a device had a copy");
            }
            return found;
        }
        return variant instanceof Constant constant ? constant.value : null;
    }

    /** The kernel has run the constructor, so this only fills in the fields. */
    private static Object build(Instance instance, int[] from, int at) throws Throwable {
        Object value = Heap.allocate(instance.type);
        for (Part part : instance.parts) {
            if (part.inner != null) {
                Heap.setReference(value, part.offset, part.inner.decode(from, at));
            } else {
                Heap.setBits(value, part.offset, part.type, bitsOf(part, from, at));
            }
            at += part.words;
        }
        return value;
    }

    private static long bitsOf(Part part, int[] from, int at) {
        return part.words == 1 ? from[at] : (long) from[at + 1] << Integer.SIZE | Integer.toUnsignedLong(from[at]);
    }

    /** Small boxes must be the JDK's own. */
    private static Object box(char type, long bits) {
        return switch (type) {
            case 'Z' -> Boolean.valueOf((bits & 1) != 0);
            case 'B' -> Byte.valueOf((byte) bits);
            case 'S' -> Short.valueOf((short) bits);
            case 'C' -> Character.valueOf((char) bits);
            case 'I' -> Integer.valueOf((int) bits);
            case 'F' -> Float.valueOf(Float.intBitsToFloat((int) bits));
            case 'D' -> Double.valueOf(Double.longBitsToDouble(bits));
            default -> Long.valueOf(bits);
        };
    }
}
