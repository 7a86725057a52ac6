<#import "common/types.ftl" as types>
<#-- A function that Math lacks. The textbook formula is far from 2 ulp in float, so that type shares the kernels' routine. -->
<#function derived type name formula><#return (type == "float")?then("DeviceTornadoMath.${name}(x)", formula)></#function>
<@java package="${types.api}.math" name="TornadoMath">
import dev.updraft.math.DeviceTornadoMath;
import java.util.Arrays;
import ${types.api}.types.HalfFloat;
<#list ["DoubleArray", "FloatArray", "HalfFloatArray", "IntArray"] as name>
import ${types.api}.types.arrays.${name};
</#list>
import ${types.api}.types.matrix.Matrix4x4Float;
<#list types.vectorsOf(types.Float) as v>
import ${types.api}.types.vectors.${v.name};
</#list>

/**
 * Math for kernels. On the host, a {@code float} function that {@link Math} has is that function, rounded. On a device
 * each needs no double-precision hardware and stays within 2 ulp.
 */
public class TornadoMath {
    /** Creates an instance, which has no use: every method is static. */
    public TornadoMath() {}

    /** Returns the {@code float} nearest to pi. */
    public static float floatPI() {
        return (float) Math.PI;
    }

    /** Returns the {@code double} nearest to pi. */
    public static double PI() {
        return Math.PI;
    }
<#list [types.Byte, types.Short, types.Int, types.Long, types.Float, types.Double] as t>
  <#list {"min": "smaller", "max": "larger"} as f, which>

    /** Returns the ${which} of two values. */
    public static ${t.java} ${f}(${t.java} a, ${t.java} b) {
        return ${types.narrowed(t, "Math." + f + "(a, b)")};
    }
  </#list>

    /** Returns the magnitude of {@code x}. */
    public static ${t.java} abs(${t.java} x) {
        return ${types.narrowed(t, "Math.abs(x)")};
    }

    /** Returns the value from {@code min} to {@code max} that is nearest to {@code x}. */
    public static ${t.java} clamp(${t.java} x, ${t.java} min, ${t.java} max) {
        return max(min, min(max, x));
    }
</#list>
<#list {"min": "smaller", "max": "larger"} as f, which>

    /** Returns the value whose bit pattern is the ${which} {@code short}. Two negative values compare in reverse. */
    public static HalfFloat ${f}(HalfFloat a, HalfFloat b) {
        return new HalfFloat(${f}(a.getHalfFloatValue(), b.getHalfFloatValue()));
    }
</#list>
<#list [types.Float, types.Double] as t>
  <#assign T = t.java, round = (T == "float")?then("(float) ", "")>
  <#list ["exp", "log", "sqrt", "floor", "ceil", "sin", "cos", "tan", "asin", "acos", "atan", "tanh", "toRadians"] as f>

    /** Returns {@link Math#${f} Math.${f}(x)}. */
    public static ${T} ${f}(${T} x) {
        return ${round}Math.${f}(x);
    }
  </#list>
  <#list ["pow", "atan2"] as f>

    /** Returns {@link Math#${f} Math.${f}(a, b)}. */
    public static ${T} ${f}(${T} a, ${T} b) {
        return ${round}Math.${f}(a, b);
    }
  </#list>

    /** Returns 1 with the sign of {@code x}, or {@code x} itself if it is zero or NaN. */
    public static ${T} signum(${T} x) {
        return Math.signum(x);
    }

    /** Returns {@code x - floor(x)}. */
    public static ${T} fract(${T} x) {
        return x - floor(x);
    }

    /** Returns the logarithm of {@code x} to base 2. */
    public static ${T} log2(${T} x) {
        return ${derived(T, "log2", "Math.log(x) / Math.log(2)")};
    }
  <#list {"asinh": ["sine", "+"], "acosh": ["cosine", "-"]} as f, parts>

    /** Returns the inverse hyperbolic ${parts[0]} of {@code x}. */
    public static ${T} ${f}(${T} x) {
        return ${derived(T, f, "Math.log(x + Math.sqrt(x * x ${parts[1]} 1))")};
    }
  </#list>
  <#list ["sin", "cos"] as f>

    /** Returns {@code ${f}(x * pi)}. */
    public static ${T} ${f}pi(${T} x) {
        return ${derived(T, f + "pi", "Math.${f}(x * Math.PI)")};
    }
  </#list>

    /** Returns the largest distance between two matching elements, in ulp of {@code expected}. */
    public static ${T} findULPDistance(${T}[] values, ${T}[] expected) {
        ${T} largest = 0;
        for (int i = 0; i < values.length; i++) {
            largest = max(largest, ulpDistance(values[i], expected[i]));
        }
        return largest;
    }

    /** Returns the largest distance between two matching elements, in ulp of {@code expected}. */
    public static ${T} findULPDistance(${t.array} values, ${t.array} expected) {
        return findULPDistance(values.toHeapArray(), expected.toHeapArray());
    }

    /** Returns whether each element is within {@code ulps} of the expected one. */
    public static boolean isEqualULP(${T}[] values, ${T}[] expected, ${T} ulps) {
        return findULPDistance(values, expected) <= ulps;
    }

    private static ${T} ulpDistance(${T} value, ${T} expected) {
        return ${t.name}.compare(value, expected) == 0 ? 0 : abs(value - expected) / Math.ulp(expected);
    }
</#list>
<#list types.vectorsOf(types.Float) as v>
  <#list {"sin": "sine", "cos": "cosine"} as f, name>

    /** Returns the ${name} of each lane. */
    public static ${v.name} ${f}(${v.name} x) {
        return new ${v.name}(${types.repeat(v.width, f + "(x.get(#))")});
    }
  </#list>
</#list>
<#list [types.Byte, types.Short, types.Int, types.Float, types.Double] as t>

    /** Returns whether the arrays have the same elements<#if t.floating>, with all NaNs equal and the two zeros not</#if>. */
    public static boolean isEqual(${t.java}[] a, ${t.java}[] b) {
        boolean equal = a.length == b.length;
        for (int i = 0; equal && i < a.length; i++) {
            equal = ${t.floating?then(t.name + ".compare(a[i], b[i]) == 0", "a[i] == b[i]")};
        }
        return equal;
    }
</#list>
<#list [types.Int, types.Float, types.Double, types.Half] as t>
  <#assign copy = t.half?then("toShortArray", "toHeapArray")>

    /** Returns whether the arrays have the same elements. */
    public static boolean isEqual(${t.array} a, ${t.array} b) {
        return Arrays.equals(a.${copy}(), b.${copy}());
    }
</#list>

    /** Returns whether each pair of elements is within {@code tolerance} of each other. */
    public static boolean isEqualTol(float[] a, float[] b, float tolerance) {
        boolean equal = a.length == b.length;
        for (int i = 0; equal && i < a.length; i++) {
            equal = abs(a[i] - b[i]) <= tolerance;
        }
        return equal;
    }

    /** Returns, in binary, the bits in which each pair of elements differs. */
    public static String bitDiff(float[] a, float[] b) {
        StringBuilder text = new StringBuilder();
        for (int i = 0; i < a.length; i++) {
            int differing = Float.floatToRawIntBits(a[i]) ^ Float.floatToRawIntBits(b[i]);
            text.append(Integer.toBinaryString(differing)).append(' ');
        }
        return text.toString();
    }

    /** Returns the product of the top left 3 by 3 part of {@code matrix} and {@code x}. */
    public static Float3 rotate(Matrix4x4Float matrix, Float3 x) {
        return new Float3(${types.repeat(3, "Float3.dot(matrix.row(#).asFloat3(), x)")});
    }
}
</@java>
