<#import "common/types.ftl" as types>
<@java package="dev.updraft.algorithms" name="Column">
import dev.updraft.Scratch;
import dev.updraft.memory.Elements;
<#list types.primitives?sort_by("array") as t>
import ${types.api}.types.arrays.${t.array};
</#list>

/**
 * A run of elements of any primitive array, on or off the heap. The compiler resolves the type, so code that is written
 * once for columns costs no more than code for one kind of array.
 *
 * @param type the JVM's descriptor of the elements
 * @param array a primitive array, or {@link Elements}
 * @param offset where the run starts
 * @param length the number of elements in the run
 * @param room the length of the whole array
 */
record Column(char type, Object array, int offset, int length, int room) {
    /** One thread copies this many elements sooner than a kernel could start. */
    private static final int FEW = 16;

<#list types.primitives as t>
    static Column of(${t.raw}[] array) {
        return new Column('${t.code}', array, 0, array.length, array.length);
    }

    static Column of(${t.array} array) {
        return new Column('${t.code}', array.elements(), 0, array.getSize(), array.getSize());
    }

    ${t.raw} get${t.Raw}(int index) {
        return array instanceof ${t.raw}[] heap ? heap[offset + index] : ((Elements) array).get${t.Raw}(offset + index);
    }

    void set${t.Raw}(int index, ${t.raw} value) {
        if (array instanceof ${t.raw}[] heap) {
            heap[offset + index] = value;
        } else {
            ((Elements) array).set${t.Raw}(offset + index, value);
        }
    }

</#list>
    static Column scratch(char type, long wanted) {
        if (wanted > Integer.MAX_VALUE) {
            throw new IllegalArgumentException("This needs a temporary array of " + wanted + " elements. Split the batch.");
        }
        int length = (int) wanted;
        return switch (type) {
<#list types.primitives as t>
            <#if t?has_next>case '${t.code}'<#else>default</#if> -> of(Scratch.${t.raw}s(length));
</#list>
        };
    }

    /** Returns an element's bits, extended to a long. */
    long get(int index) {
        return switch (type) {
<#list types.primitives as t>
            <#if t?has_next>case '${t.code}'<#else>default</#if> -> ${types.bits(t, "get${t.Raw}(index)")};
</#list>
        };
    }

    /** Stores the low bits of {@code bits}. */
    void set(int index, long bits) {
        switch (type) {
<#list types.primitives as t>
            <#if t?has_next>case '${t.code}'<#else>default</#if> -> set${t.Raw}(index, ${types.fromBits(t, "bits")});
</#list>
        }
    }

    int bytes() {
        return switch (type) {
<#list types.primitives as t>
            <#if t?has_next>case '${t.code}'<#else>default</#if> -> ${t.bytes};
</#list>
        };
    }

    boolean isWide() {
        return bytes() == Long.BYTES;
    }

    Column slice(int first, int count) {
        return new Column(type, array, offset + first, count, room);
    }

    /** Returns the elements from {@code from} up to {@code to}, with the exceptions of {@link java.util.Arrays}. */
    Column range(int from, int to) {
        if (from > to) {
            throw new IllegalArgumentException("fromIndex(" + from + ") > toIndex(" + to + ")");
        }
        if (from < 0 || to > length) {
            throw new ArrayIndexOutOfBoundsException(from < 0 ? from : to);
        }
        return slice(from, to - from);
    }

    /** Returns a bound on the length that can size a scratch array. */
    int capacity() {
        return Jit.isUniform(length) ? length : room;
    }

    /** Tells whether the caller should work on this column alone, and not start work-groups. */
    boolean isOneThreads() {
        return Jit.isInThread() || !Jit.isUniform(room) || (Jit.isInLoop() && !Jit.isUniform(offset) && !Jit.isUniform(length));
    }

    /** Returns a scratch column of the same length. */
    Column twin(char elements) {
        return scratch(elements, capacity()).slice(0, length);
    }

    /** Returns room in a thread's registers for the bits of {@code count} elements, a constant. */
    Column registers(int count) {
        return isWide() ? of(new long[count]) : of(new int[count]);
    }

    /** Reads {@code count} elements, {@code stride} apart, into registers. Those past the end read as {@code padding}. */
    Column read(int first, int stride, int count, boolean isWhole, long padding) {
        Column held = registers(count);
        // A test of each index would keep the loads from being issued together.
        if (isWhole) {
            for (int i = 0; Jit.constant(i) < count; i++) {
                held.set(i, get(first + i * stride));
            }
        } else {
            for (int i = 0; Jit.constant(i) < count; i++) {
                held.set(i, i * stride < length - first ? get(first + i * stride) : padding);
            }
        }
        return held;
    }

    void copyTo(Column target) {
        Team.forEachOf(length, FEW, i -> target.set(i, get(i)));
    }

    void fill(long bits) {
        Team.forEach(length, i -> set(i, bits));
    }

    /** Throws unless the column, which the caller knows as {@code name}, has {@code wanted} elements. */
    void requireLength(String name, long wanted) {
        if (length != wanted) {
            throw new IllegalArgumentException(name + " has " + length + " elements, but must have " + wanted);
        }
    }

    /** Returns how many items of {@code size} elements the column holds, and throws unless that is a whole number. */
    int items(String name, long size) {
        if (size < 1 || length % size != 0) {
            throw new IllegalArgumentException(name + " has " + length + " elements, which is no multiple of " + size);
        }
        return (int) (length / size);
    }

    @SuppressWarnings("ReferenceEquality")
    void requireApart(String name, Column other, String otherName) {
        if (array == other.array && length > 0) {
            throw new IllegalArgumentException(name + " and " + otherName + " must be different arrays");
        }
    }
}
</@java>
