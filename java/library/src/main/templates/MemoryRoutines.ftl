<#import "common/types.ftl" as types>
<@java package="dev.updraft.kernel" name="MemoryRoutines">
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
<#list types.primitives as t>
import java.nio.${t.buffer};
</#list>

/**
 * What kernels run in place of the bulk operations of buffers and segments, which the JDK leaves to native code.
 *
 * <p>The compiler finds a replacement by its name and descriptor. The buffer or the segment is the first parameter.
 */
final class MemoryRoutines {
    private MemoryRoutines() {}
<#list types.primitives as t>

    /** The JDK has checked the ranges of this and of the next. */
    static ${t.buffer} getArray(${t.buffer} buffer, int index, ${t.raw}[] to, int offset, int length) {
        for (int i = 0; i < length; i++) {
            to[offset + i] = buffer.get(index + i);
        }
        return buffer;
    }

    static ${t.buffer} putArray(${t.buffer} buffer, int index, ${t.raw}[] from, int offset, int length) {
        for (int i = 0; i < length; i++) {
            buffer.put(index + i, from[offset + i]);
        }
        return buffer;
    }

    static ${t.raw}[] toArray(MemorySegment segment, ValueLayout.Of${t.name} layout) {
        long count = segment.byteSize() / ${t.bytes};
        require(count * ${t.bytes} == segment.byteSize() && count < Integer.MAX_VALUE - 8);
        ${t.raw}[] all = new ${t.raw}[(int) count];
        copy(segment, layout, 0, all, 0, all.length);
        return all;
    }
</#list>

    static MemorySegment fill(MemorySegment segment, byte value) {
        require(!segment.isReadOnly());
        for (long at = 0; at < segment.byteSize(); at++) {
            segment.set(ValueLayout.JAVA_BYTE, at, value);
        }
        return segment;
    }
<#list [false, true] as isWrite>

    static void copy(${isWrite?then("Object array, int index, MemorySegment segment, ValueLayout layout, long offset",
            "MemorySegment segment, ValueLayout layout, long offset, Object array, int index")}, int count) {
    <#if isWrite>
        require(!segment.isReadOnly());
    </#if>
    <#list types.primitives as t>
        if (array instanceof ${t.raw}[] numbers && layout instanceof ValueLayout.Of${t.name} typed) {
            requireRange(segment, layout, offset, count);
            require(index >= 0 && index <= numbers.length - count);
            for (int i = 0; i < count; i++) {
        <#if isWrite>
                segment.set(typed, offset + ${t.bytes}L * i, numbers[index + i]);
        <#else>
                numbers[index + i] = segment.get(typed, offset + ${t.bytes}L * i);
        </#if>
            }
            return;
        }
    </#list>
        require(false);
    }
</#list>

    private static void requireRange(MemorySegment segment, ValueLayout layout, long offset, int count) {
        // One on the heap might overlap the array.
        Bailout.unless(segment.isNative(), "it copies between an array and a segment on the heap", "Use System.arraycopy.");
        require(layout.byteAlignment() <= layout.byteSize() && count >= 0 && offset >= 0);
        require(offset <= segment.byteSize() - count * layout.byteSize());
        require(((segment.address() + offset) & (layout.byteAlignment() - 1)) == 0);
    }

    /** The JVM then throws the JDK's own exception. */
    private static void require(boolean isValid) {
        Bailout.unless(isValid, "a bulk operation on a segment has a wrong range, layout or alignment", "Correct its arguments.");
    }
}
</@java>
