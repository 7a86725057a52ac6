<#import "common/types.ftl" as types>
<#assign numbers = [types.Int, types.Long, types.Float, types.Double]>
<@java package="dev.updraft.jvm" name="AtomicUpdates">
import dev.updraft.kernel.Intrinsics;
import dev.updraft.memory.Elements;
import java.lang.foreign.MemoryLayout;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.util.Objects;

/** The JVM's side of the atomic operations in {@link Intrinsics}. Each is a compare-and-swap loop. */
public final class AtomicUpdates {
    private AtomicUpdates() {}
<#list numbers as t>
<#assign T = t.java, ARRAY = T?upper_case + "_ARRAY", SEGMENT = T?upper_case + "_SEGMENT">

    private static final VarHandle ${ARRAY} = MethodHandles.arrayElementVarHandle(${T}[].class);
    private static final VarHandle ${SEGMENT} = handleOf(ValueLayout.JAVA_${T?upper_case});

    /** Updates an element, and returns its previous value. */
    public static ${T} update${t.name}(int operation, Object array, int index, ${T} value) {
        ${T} seen = array instanceof Elements elements ? elements.get${t.name}(index) : ((${T}[]) array)[index];
        while (true) {
            ${T} witness = compareAndExchange${t.name}(array, index, seen, combine(operation, seen, value));
            if (${types.bits(t, "witness")} == ${types.bits(t, "seen")}) {
                return seen;
            }
            seen = witness;
        }
    }

    /** Replaces an element if it has the bits of {@code expected}, and returns its previous value. */
    public static ${T} compareAndExchange${t.name}(Object array, int index, ${T} expected, ${T} value) {
        return array instanceof Elements elements
                ? (${T}) ${SEGMENT}.compareAndExchange(slice(elements, index), expected, value)
                : (${T}) ${ARRAY}.compareAndExchange((${T}[]) array, index, expected, value);
    }

    private static ${T} combine(int operation, ${T} old, ${T} value) {
        return switch (operation) {
            case Intrinsics.ADD -> old + value;
            case Intrinsics.MIN -> Math.min(old, value);
            case Intrinsics.MAX -> Math.max(old, value);
<#if !t.floating>
            case Intrinsics.AND -> old & value;
            case Intrinsics.OR -> old | value;
            case Intrinsics.XOR -> old ^ value;
</#if>
            case Intrinsics.EXCHANGE -> value;
            default -> throw new IllegalArgumentException("Not an atomic operation on ${T}s: " + operation);
        };
    }
</#list>

    /** Takes the segment of one element. From JDK 22 on, a layout's own handle takes an offset too. */
    private static VarHandle handleOf(MemoryLayout element) {
        VarHandle handle = element.varHandle();
        return handle.coordinateTypes().size() > 1 ? MethodHandles.insertCoordinates(handle, 1, 0L) : handle;
    }

    private static MemorySegment slice(Elements elements, int index) {
        long size = Elements.sizeOf(elements.type());
        return elements.segment().asSlice(Objects.checkIndex(index, elements.length()) * size, size);
    }
}
</@java>
