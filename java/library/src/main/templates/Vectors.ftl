<#import "common/types.ftl" as types>
<#--
  Lanes are spelled out, with no loops, so that every index is a constant and a vector in a kernel dissolves into
  registers.
-->
<#assign results = {"add": "sum", "sub": "difference", "mult": "product", "div": "quotient", "min": "minimum", "max": "maximum"}>
<#function lanes pattern><#return "new ${V}(" + types.repeat(n, pattern) + ")"></#function>
<#function foldInPairs op pattern from count>
  <#if count == 1><#return pattern?replace("#", from?c)></#if>
  <#local low = (count / 2)?ceiling>
  <#return types.apply(t, op, foldInPairs(op, pattern, from, low), foldInPairs(op, pattern, from + low, count - low))>
</#function>
<#function fold op pattern>
  <#if t.half><#return foldInPairs(op, pattern, 0, n)></#if>
  <#local result = pattern?replace("#", "0")>
  <#list 1..<n as i><#local result = types.apply(t, op, result, pattern?replace("#", i?c))></#list>
  <#return result>
</#function>

<#macro part name from width>
  <#local P = t.name + width>

    /** Returns a copy of lanes ${from} to ${from + width - 1}. */
    public ${P} ${name}() {
        return new ${P}(${(from..<from + width)?map(i -> "get(" + i + ")")?join(", ")});
    }
</#macro>

<#-- TornadoVM's signatures differ by type: some of these methods change their argument, others return a copy. -->
<#macro update name parameters value inPlace doc>

    /** ${inPlace?then("Replaces {@code a} with", "Returns")} ${doc}. */
    public static ${inPlace?then("void", V)} ${name}(${parameters}) {
        ${inPlace?then("a.set(" + value + ")", "return " + value)};
    }
</#macro>

<#list types.vectors as v>
<#assign V = v.name, t = v.lane, T = t.java, n = v.width>
<#assign operations = ["add", "sub", "mult", "div"] + t.half?then([], ["min", "max"])>
<@java package="${types.api}.types.vectors" name=V>
import java.nio.${t.buffer};
<#if t.half>
import ${types.api}.types.HalfFloat;
<#else>
import ${types.api}.math.TornadoMath;
</#if>

/** A mutable vector of ${n} {@code ${T}} lanes. */
public final class ${V} implements TornadoVectorsInterface<${t.buffer}> {
    /** This class. */
    public static final Class<${V}> TYPE = ${V}.class;

    private static final long serialVersionUID = 1;

    private final ${t.raw}[] storage = new ${t.raw}[${n}];

    /** Creates a vector of zeros. */
    public ${V}() {}

    /** Creates a vector of the given lanes. */
    public ${V}(${types.repeat(n, T + " s#")}) {
        ${types.repeat(n, "storage[#] = " + types.stored(t, "s#") + ";", "\n        ")}
    }

    /** Returns a lane. */
    public ${T} get(int lane) {
        return ${types.loaded(t, "storage[lane]")};
    }

    /** Sets a lane. */
    public void set(int lane, ${T} value) {
        storage[lane] = ${types.stored(t, "value")};
    }

    /** Copies the lanes of {@code other}. */
    public void set(${V} other) {
        ${types.repeat(n, "storage[#] = other.storage[#];", "\n        ")}
    }

    /** Sets every lane to {@code value}. */
    public void fill(${T} value) {
        set(${lanes("value")});
    }

    /** Returns a copy. */
    public ${V} duplicate() {
        return ${lanes("get(#)")};
    }
<#list 0..<n as i>
  <#list ["S" + i] + (n lte 4)?then([["X", "Y", "Z", "W"][i % 4]], []) as name>

    /** Returns lane ${i}. */
    public ${T} get${name}() {
        return get(${i});
    }

    /** Sets lane ${i}. */
    public void set${name}(${T} value) {
        set(${i}, value);
    }
  </#list>
</#list>
<#if t.name != "Byte">
  <#if n gte 4>
<@part "getLow" 0 n / 2/>
<@part "getHigh" n / 2 n / 2/>
  </#if>
  <#list 2..<(n lte 4)?then(n, 2) as width>
<@part (V == "Half3")?then("a", "as") + t.name + width 0 width/>
  </#list>
</#if>
<#list operations as op>
  <#assign mixed = (t.name == "Float")?then([[V, "Int" + n], ["Int" + n, V]], [])>
  <#list [[V, V]] + mixed as operands>

    /** Returns the ${results[op]} of each pair of lanes. */
    public static ${V} ${op}(${operands[0]} a, ${operands[1]} b) {
        return ${lanes(types.apply(t, op, "a.get(#)", "b.get(#)"))};
    }
  </#list>
  <#if n == 2>

    /** Stores the ${results[op]} of each pair of lanes in {@code result}. */
    public static void ${op}(${V} a, ${V} b, ${V} result) {
        result.set(${op}(a, b));
    }
  </#if>
  <#if op == "min" || op == "max">

    /** Returns the ${results[op]} of the lanes. */
    public static ${T} ${op}(${V} a) {
        return ${fold(op, "a.get(#)")};
    }
  <#else>

    /** Returns the ${results[op]} of each lane and {@code b}. */
    public static ${V} ${op}(${V} a, ${T} b) {
        return ${lanes(types.apply(t, op, "a.get(#)", "b"))};
    }
  </#if>
</#list>

    /** Returns the sum of the lanes, added ${t.half?then("in pairs", "in order")}. */
    public static ${T} sum(${V} a) {
        return ${fold("add", "a.get(#)")};
    }

    /** Returns the dot product. */
    public static ${T} dot(${V} a, ${V} b) {
        return sum(mult(a, b));
    }
<#if !t.half>
  <#list {"inc": "add", "dec": "sub", "scale": "mult"} as name, op>

    /** Returns the ${results[op]} of each lane and {@code b}. */
    public static ${V} ${name}(${V} a, ${T} b) {
        return ${op}(a, b);
    }
  </#list>

    /** Returns {@code a} multiplied by {@code 1 / b}. */
    public static ${V} scaleByInverse(${V} a, ${T} b) {
        return mult(a, ${types.narrowed(t, "1 / b")});
    }
<@update "clamp" "${V} a, ${T} min, ${T} max" lanes("TornadoMath.clamp(a.get(#), min, max)") t.floating && n == 2
    "its lanes limited to the range from {@code min} to {@code max}"/>

    /** Returns whether the vectors have the same lanes. */
    public static boolean isEqual(${V} a, ${V} b) {
        return TornadoMath.isEqual(a.storage, b.storage);
    }
</#if>
<#if t.floating || t.name == "Int">

    /** Returns the square root of each lane. */
    public static ${V} sqrt(${V} a) {
        return ${lanes(t.floating?then("", "(int) ") + "TornadoMath.sqrt(a.get(#))")};
    }
</#if>
<#if t.floating>
  <#list ["floor", "fract"] as f>

    /** Returns {@link TornadoMath#${f}(${T})} of each lane. */
    public static ${V} ${f}(${V} a) {
        return ${lanes("TornadoMath.${f}(a.get(#))")};
    }
  </#list>

    /** Returns the Euclidean length. */
    public static ${T} length(${V} a) {
        return TornadoMath.sqrt(dot(a, a));
    }
<@update "normalise" "${V} a" "scaleByInverse(a, length(a))" V == "Double2" || V == "Double4"
    "the vector of length 1 in its direction"/>

    /** Returns the largest distance between two matching lanes, in ulp of {@code expected}. */
    public static ${T} findULPDistance(${V} a, ${V} expected) {
        return TornadoMath.findULPDistance(a.storage, expected.storage);
    }

    /** Returns whether each lane is within {@code ulps} of the expected one. */
    public static boolean isEqualULP(${V} a, ${V} expected, ${T} ulps) {
        return TornadoMath.isEqualULP(a.storage, expected.storage, ulps);
    }
  <#if n == 3>

    /** Returns the cross product. */
    public static ${V} cross(${V} a, ${V} b) {
        return new ${V}(
                a.getY() * b.getZ() - a.getZ() * b.getY(),
                a.getZ() * b.getX() - a.getX() * b.getZ(),
                a.getX() * b.getY() - a.getY() * b.getX());
    }
  </#if>
</#if>
<#if V == "Half2">

    /** Returns the two values, each rounded to half precision. */
    public static Half2 fromFloats(float low, float high) {
        return new Half2(new HalfFloat(low), new HalfFloat(high));
    }
  <#list ["low", "high"] as name>

    /** Returns lane ${name?index} as a {@code float}. */
    public static float ${name}Float(Half2 a) {
        return a.get(${name?index}).getFloat32();
    }
  </#list>

    /** Returns {@code a * b + c} for each lane, rounding after each operation. */
    public static Half2 fma(Half2 a, Half2 b, Half2 c) {
        return add(mult(a, b), c);
    }
</#if>
<#list ["getArray", "toArray"] as name>

    /** Returns the array that holds the lanes<#if t.half>' bit patterns</#if>. It is not a copy. */
    public ${t.raw}[] ${name}() {
        return storage;
    }
</#list>

    @Override
    public void loadFromBuffer(${t.buffer} buffer) {
        asBuffer().put(buffer);
    }

    @Override
    public ${t.buffer} asBuffer() {
        return ${t.buffer}.wrap(storage);
    }

    @Override
    public int size() {
        return ${n};
    }

    @Override
    public long getNumBytes() {
        return ${n * t.bytes};
    }

    /** Returns {@code format} applied to the lanes. */
    public String toString(String format) {
        return String.format(format, ${types.repeat(n, "get(#)" + t.half?then(".getFloat32()", ""))});
    }

    @Override
    public String toString() {
        return toString("${v.format}");
    }
}
</@java>
</#list>
