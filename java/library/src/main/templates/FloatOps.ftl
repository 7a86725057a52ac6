<#import "common/types.ftl" as types>
<#assign vectors = types.vectorsOf(types.Float, [2, 3, 4, 8])>
<#macro format name count lane braces=true>

    /** A format for ${count} value<#if count gt 1>s</#if>. */
    public static final String ${name} = "${braces?then("{", "")}${types.repeat(count, lane, ",")}${braces?then("}", "")}";
</#macro>
<@java package="${types.api}.types.utils" name="FloatOps">
import ${types.api}.math.TornadoMath;
import ${types.api}.types.arrays.FloatArray;
<#list vectors as v>
import ${types.api}.types.vectors.${v.name};
</#list>

/** Comparisons and formats for {@code float} values. */
public class FloatOps {
    /** The tolerance of {@link #compare(float, float)}. */
    public static final float EPSILON = 1e-7f;
<@format "FMT" 1 "%.3f" false/>
<#list [2, 3, 4, 6, 8, 16] as count>
<@format "FMT_${count}" count "%.3f"/>
</#list>
<@format "FMT_3_E" 3 "%.4e"/>
<@format "FMT_4_M" 4 "%.3f" false/>
<@format "FMT_4_EM" 4 "%.3e" false/>
<@format "FMT_6_E" 6 "%e"/>

    /** Creates an instance, which has no use: every method is static. */
    public FloatOps() {}

    /** Returns whether two values have the same bits. */
    public static boolean compareBits(float a, float b) {
        return Float.floatToRawIntBits(a) == Float.floatToRawIntBits(b);
    }

    /** Returns whether two values are within {@link #EPSILON} of each other. */
    public static boolean compare(float a, float b) {
        return compare(a, b, EPSILON);
    }

    /** Returns whether two values are within {@code tolerance} of each other. */
    public static boolean compare(float a, float b, float tolerance) {
        return Math.abs(a - b) <= tolerance;
    }

    /** Returns whether {@code value} is within {@code ulps} of the expected one. */
    public static boolean compareULP(float value, float expected, float ulps) {
        return findMaxULP(value, expected) <= ulps;
    }

    /** Returns the distance between two values, in ulp of {@code expected}. */
    public static float findMaxULP(float value, float expected) {
        return TornadoMath.findULPDistance(new float[] {value}, new float[] {expected});
    }
<#list vectors?map(v -> v.name) + ["FloatArray"] as type>

    /** Returns the largest distance between two matching values, in ulp of {@code expected}. */
    public static float findMaxULP(${type} values, ${type} expected) {
        return ${(type == "FloatArray")?then("TornadoMath", type)}.findULPDistance(values, expected);
    }
</#list>

    /** Returns {@code x * x}. */
    public static float sq(float x) {
        return x * x;
    }

    /** Adds {@code value} to an element. */
    public static void atomicAdd(float[] array, int index, float value) {
        array[index] += value;
    }
}
</@java>
