<#import "common/types.ftl" as types>
<#import "common/containers.ftl" as containers>
<@containers.marker "collections" "TornadoCollectionInterface" "A sequence of scalars or short vectors"/>

<#list [types.Int, types.Float, types.Double, types.Half] + types.wideVectors as e>
<#assign C = "Vector" + e.name, t = containers.laneOf(e)>
<@java package="${types.api}.types.collections" name=C>
<@containers.imports e/>
import ${types.api}.math.TornadoMath;

/** An off-heap sequence of {@code ${e.java}} elements<#if e.lane??>, whose lanes are packed with no padding</#if>. */
public final class ${C} implements TornadoCollectionInterface<${t.buffer}> {
<@containers.storage C e, ["numElements"]>
    private final int numElements;

<@containers.constructors C e, ["length"] "this.numElements = length;"/>

    /** Creates one that shares the whole of {@code array}. */
    public ${C}(${t.array} array) {
        this(array.getSize()<#if e.lane??> / ${e.width}</#if>, array);
    }

    /** Returns the number of elements. */
    public int getLength() {
        return numElements;
    }
<@containers.accessors e, ["index"] "index"/>

    /** Returns whether {@code other} has the same elements. */
    public boolean isEqual(${C} other) {
        return TornadoMath.isEqual(storage, other.storage);
    }
<#if e.lane??>

    /** Returns the number of lanes in an element. */
    public int vectorWidth() {
        return ${e.width};
    }

    /** Overwrites the lanes of all elements with the first values of {@code lanes}. */
    public void set(${t.array} lanes) {
        set(new ${C}(numElements, lanes));
    }
  <#list t.half?then({"sum": "add"}, {"sum": "add", "min": "min", "max": "max"}) as name, op>
    <#assign from = (op == "add")?then(0, 1)>

    /** Returns the ${(op == "add")?then("sum", op + "imum")} of the elements, lane by lane. */
    public ${e.name} ${name}() {
        ${e.name} result = ${(op == "add")?then("", "numElements > 0 ? load(0) : ")}new ${e.name}();
        for (int i = ${from}; i < numElements; i++) {
            result = ${e.name}.${op}(result, load(i));
        }
        return result;
    }
  </#list>
  <#if t.name == "Double">

    /** Returns {@link #asBuffer()}, after loading {@code buffer} into this vector. */
    public DoubleBuffer asBuffer(DoubleBuffer buffer) {
        int loaded = buffer.remaining();
        loadFromBuffer(buffer);
        return asBuffer().position(loaded);
    }
  </#if>
  <#if C == "VectorDouble4">

    /** Sets every lane of every element to {@code value}. */
    public void fill(float value) {
        fill((double) value);
    }
  <#elseif C == "VectorInt4">

    /** Returns a buffer with a copy of {@code array}. */
    public IntBuffer asBuffer(IntArray array) {
        return new ${C}(array).asBuffer();
    }
  </#if>

    @Override
    public String toString() {
        if (numElements > ${e.width}) {
            return "${C} <" + numElements + ">";
        }
        return Shapes.join(numElements, "", i -> " " + load(i));
    }
<#else>

    /** Overwrites the first elements with {@code values}. */
    public void set(${e.java}[] values) {
        for (int i = 0; i < values.length; i++) {
            store(i, values[i]);
        }
    }

    /** Returns a copy of {@code length} elements, starting at {@code offset}. */
    public ${C} subVector(int offset, int length) {
        ${C} part = new ${C}(length);
        for (int i = 0; i < length; i++) {
            part.store(i, load(offset + i));
        }
        return part;
    }

    /** Returns the dot product, added in order. */
    public static ${e.java} dot(${C} a, ${C} b) {
        ${e.java} sum = ${types.loaded(e, e.half?then("0.0f", "0"))};
        for (int i = 0; i < a.size(); i++) {
            sum = ${types.apply(e, "add", "sum", types.apply(e, "mult", "a.load(i)", "b.load(i)"))};
        }
        return sum;
    }
  <#list e.half?then({}, {"min": "MAX_VALUE", "max": "MIN_VALUE"}) as op, empty>

    /** Returns the ${op}imum of the elements. */
    public static ${e.java} ${op}(${C} a) {
        ${e.java} result = a.size() > 0 ? a.load(0) : ${e.floating?then(e.name, "Integer")}.${empty};
        for (int i = 1; i < a.size(); i++) {
            result = Math.${op}(result, a.load(i));
        }
        return result;
    }
  </#list>

    /** Returns the elements, each shown with {@code format}. */
    public String toString(String format) {
        return "[[ " + Shapes.join(numElements, " ", i -> ${containers.formatted(e, "load(i)")}) + "]";
    }

    @Override
    public String toString() {
        return "${C} <" + numElements + ">" + (numElements < 32 ? toString("${e.format}") : "");
    }
</#if>
</@containers.storage>
}
</@java>
</#list>
