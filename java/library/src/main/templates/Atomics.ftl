<#import "common/types.ftl" as types>
<#assign numbers = [types.Int, types.Long, types.Float, types.Double]>
<#assign always = [["Add", "ADD", "Adds {@code value} to an element"],
    ["Min", "MIN", "Lowers an element to at most {@code value}"],
    ["Max", "MAX", "Raises an element to at least {@code value}"],
    ["Set", "EXCHANGE", "Stores {@code value} in an element"]]>
<#assign bitwise = [["And", "AND", "Clears the bits of an element that {@code value} lacks"],
    ["Or", "OR", "Sets the bits of an element that {@code value} has"],
    ["Xor", "XOR", "Flips the bits of an element that {@code value} has"]]>

<@java package="dev.updraft" name="Atomics">
import dev.updraft.kernel.Intrinsics;
<#list numbers?sort_by("array") as t>
import ${types.api}.types.arrays.${t.array};
</#list>

/**
 * Atomic updates of array elements, for {@code @Parallel} loops and {@code KernelContext} kernels. The array may be a
 * task's argument or a local array. An update is indivisible across the device, but does not order other accesses.
 */
public final class Atomics {
    private Atomics() {}
<#list numbers as t>
<#list [[t.array, "array.elements()"], [t.java + "[]", "array"]] as kind>
<#assign T = t.java, head = kind[0] + " array, int index">
<#list t.floating?then(always, always + bitwise) as op>

    /** ${op[2]}, and returns what it was. */
    public static ${T} getAnd${op[0]}(${head}, ${T} value) {
        return Intrinsics.atomic${t.name}(Intrinsics.${op[1]}, ${kind[1]}, index, value);
    }
</#list>

    /** Returns an element as the latest atomic update has left it, which a plain read need not. */
    public static ${T} get(${head}) {
        return compareAndExchange(array, index, 0, 0);
    }

    /** Stores {@code value} in an element if it has the bits of {@code expected}, and returns what it was. */
    public static ${T} compareAndExchange(${head}, ${T} expected, ${T} value) {
        return Intrinsics.compareAndExchange${t.name}(${kind[1]}, index, expected, value);
    }

    /** Stores {@code value} in an element if it has the bits of {@code expected}, and tells whether it did. */
    public static boolean compareAndSet(${head}, ${T} expected, ${T} value) {
        return ${types.bits(t, "compareAndExchange(array, index, expected, value)")} == ${types.bits(t, "expected")};
    }
</#list>
</#list>
}
</@java>
