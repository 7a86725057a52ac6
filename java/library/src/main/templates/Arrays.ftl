<#import "common/types.ftl" as types>
<#assign arrays = types.primitives?map(t -> t + {"holds": "{@code " + t.java + "} values"}) + [
    types.Half + {"holds": "{@link HalfFloat} values"},
    types.Byte + {"array": "Int8Array", "holds": "signed 8-bit integers, such as quantised weights"},
    types.Byte + {"array": "FP8Array", "holds": "the bit patterns of {@link FP8} values, in either format"},
    types.Short + {"array": "BFloat16Array", "holds": "the bit patterns of {@link BFloat16} values"}]>

<#-- Accessors that convert between float and a small floating-point format. -->
<#macro converting class suffix factory decode encode format>

    /** Returns the given values, each rounded to ${format}. */
    public static ${class} ${factory}(float... values) {
        ${class} array = new ${class}(values.length);
        for (int i = 0; i < values.length; i++) {
            array.set${suffix}(i, values[i]);
        }
        return array;
    }

    /** Returns the element at {@code index}, read as ${format}. */
    public float get${suffix}(int index) {
        return ${decode}(get(index));
    }

    /** Rounds {@code value} to ${format} and stores it at {@code index}. */
    public void set${suffix}(int index, float value) {
        set(index, ${encode}(value));
    }
</#macro>

<#list arrays as t>
<#assign A = t.array, code = "'" + t.code + "'">
<@java package="${types.api}.types.arrays" name=A>
import dev.updraft.memory.Elements;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.nio.${t.buffer};
<#if t.bytes gt 1>
import java.nio.ByteOrder;
</#if>
import ${types.api}.annotations.Parallel;
<#if A == "BFloat16Array" || A == "FP8Array">
import ${types.api}.types.${A?remove_ending("Array")};
<#elseif A == "ByteArray" || t.half>
import ${types.api}.types.HalfFloat;
</#if>
<#if t.half>
import ${types.api}.types.vectors.Half2;
</#if>

/** An off-heap array of ${t.holds}. */
public final class ${A} extends TornadoNativeArray {
    /** Creates an array of {@code length} zeros. */
    public ${A}(int length) {
        super(Elements.allocate(${code}, length));
    }

    /** Creates an array that holds a copy of the given ones, end to end. */
    public ${A}(${A}... arrays) {
        super(concatenate(${code}, arrays));
    }

    private ${A}(Elements elements) {
        super(elements);
    }

    /** Returns a copy of a heap array. */
    public static ${A} fromArray(${t.java}[] values) {
<#if t.half>
        ${A} array = new ${A}(values.length);
        for (int i = 0; i < values.length; i++) {
            array.set(i, values[i]);
        }
        return array;
<#else>
        return fromSegment(MemorySegment.ofArray(values));
</#if>
    }

    /** Returns an array of the given values. */
    public static ${A} fromElements(${t.java}... values) {
        return fromArray(values);
    }

    /** Returns a copy of what remains in a buffer, whose position does not move. */
    public static ${A} from${t.buffer}(${t.buffer} buffer) {
        ${t.raw}[] values = new ${t.raw}[buffer.remaining()];
        buffer.get(buffer.position(), values);
        return fromSegment(MemorySegment.ofArray(values));
    }

    /**
     * Returns a copy of a segment that holds only elements.
     *
     * @throws IllegalArgumentException if the segment is not a whole number of elements
     */
    public static ${A} fromSegment(MemorySegment segment) {
        return new ${A}(Elements.copyOf(${code}, segment));
    }

    /**
     * Returns an array that shares a native segment. The segment's first {@link #ARRAY_HEADER} bytes become the header.
     *
     * @throws IllegalArgumentException if the rest is not a whole number of aligned elements
     */
    public static ${A} fromSegmentShallow(MemorySegment segment) {
        return new ${A}(Elements.viewAfterHeader(${code}, segment));
    }

    /**
     * Returns an array that shares a native segment with no header, such as a mapped file. Nothing is copied. A
     * read-only segment can only be an input.
     *
     * @throws IllegalArgumentException if the segment is not a whole number of aligned elements
     */
    public static ${A} wrap(MemorySegment segment) {
        return new ${A}(Elements.view(${code}, segment));
    }

    /**
     * Returns an array that shares what remains in a direct buffer. Nothing is copied.
     *
     * @throws IllegalArgumentException if the buffer is on the heap<#if t.bytes gt 1> or not in the machine's byte order</#if>
     */
    public static ${A} wrap(${t.buffer} buffer) {
<#if t.bytes gt 1>
        if (!buffer.order().equals(ByteOrder.nativeOrder())) {
            throw new IllegalArgumentException("A " + buffer.order() + " buffer cannot be shared. "
                    + "Create it with order(ByteOrder.nativeOrder()), or copy it with from${t.buffer}().");
        }
</#if>
        return wrap(MemorySegment.ofBuffer(buffer));
    }

    /** Returns a copy of the given arrays, end to end. */
    public static ${A} concat(${A}... arrays) {
        return new ${A}(arrays);
    }

    /** Sets every element of {@code array} to {@code value}. As a task, it runs in parallel. */
    public static void initialize(${A} array, ${t.java} value) {
        for (@Parallel int i = 0; i < array.getSize(); i++) {
            array.set(i, value);
        }
    }

    /** Returns the element at {@code index}. */
    public ${t.java} get(int index) {
        return ${types.loaded(t, "elements.get" + t.Raw + "(index)")};
    }

    /** Stores {@code value} at {@code index}. */
    public void set(int index, ${t.java} value) {
        elements.set${t.Raw}(index, ${types.stored(t, "value")});
    }

    /** Sets every element to {@code value}. */
    public void init(${t.java} value) {
        for (int i = 0; i < getSize(); i++) {
            set(i, value);
        }
    }

    @Override
    public void clear() {
        init(${types.loaded(t, (t.bytes < 4)?then("(" + t.raw + ") 0", "0"))});
    }

    /**
     * Returns a copy of {@code length} elements, starting at {@code offset}.
     *
     * @throws IllegalArgumentException if the range is not within this array
     */
    public ${A} slice(int offset, int length) {
        return new ${A}(copyOfRange(offset, length));
    }

    /** Returns a copy on the Java heap. */
    public ${t.java}[] toHeapArray() {
<#if t.half>
        HalfFloat[] values = new HalfFloat[getSize()];
        for (int i = 0; i < values.length; i++) {
            values[i] = get(i);
        }
        return values;
<#else>
        return getSegment().toArray(ValueLayout.JAVA_${t.raw?upper_case});
</#if>
    }

    @Override
    public int getElementSize() {
        return ${t.bytes};
    }

    @Override
    public ${A} withElements(Elements storage) {
        return new ${A}(requireSameType(storage));
    }
<#if t.half || A == "BFloat16Array">

    /** Returns a copy of the bit patterns on the Java heap. */
    public short[] toShortArray() {
        return getSegment().toArray(ValueLayout.JAVA_SHORT);
    }
</#if>
<#if t.half>

    /** Returns the elements at {@code index} and {@code index + 1}. */
    public Half2 getHalf2(int index) {
        return new Half2(get(index), get(index + 1));
    }

    /** Stores a pair at {@code index} and {@code index + 1}. */
    public void setHalf2(int index, Half2 value) {
        set(index, value.getX());
        set(index + 1, value.getY());
    }
<#elseif A == "BFloat16Array">

    /** Returns an array of the given bit patterns. */
    public static ${A} fromShorts(short... values) {
        return fromArray(values);
    }
<@converting A "Float" "fromFloats" "BFloat16.bf16ToFloat" "BFloat16.bf16FromFloat" "bfloat16"/>
<#elseif A == "FP8Array">
<#list ["E4M3", "E5M2"] as f>
<@converting A f "fromFloats${f}" "FP8.${f?lower_case}ToFloat" "FP8.${f?lower_case}FromFloat" f/>
</#list>
<#elseif A == "ByteArray">

    /**
     * Returns the little-endian half-precision value in the two bytes at {@code offset}.
     *
     * @throws IllegalArgumentException if {@code offset} is odd
     */
    public HalfFloat getHalfFloat(int offset) {
        requireEven(offset);
        return new HalfFloat((short) ((get(offset) & 0xFF) | (get(offset + 1) << 8)));
    }

    /**
     * Stores a half-precision value, little-endian, in the two bytes at {@code offset}.
     *
     * @throws IllegalArgumentException if {@code offset} is odd
     */
    public void setHalfFloat(int offset, HalfFloat value) {
        requireEven(offset);
        short bits = value.getHalfFloatValue();
        // The high byte goes first, so that a store which straddles the end changes nothing.
        set(offset + 1, (byte) (bits >> 8));
        set(offset, (byte) bits);
    }

    private static void requireEven(int offset) {
        if ((offset & 1) != 0) {
            throw new IllegalArgumentException("A half-precision value must start at an even byte offset");
        }
    }
</#if>
}
</@java>
</#list>
