<#import "types.ftl" as types>
<#--
  What collections, matrices, images and volumes share: each is a shape over one off-heap array, `storage`. Their
  element type `e` is a scalar or a short vector.
-->
<#function laneOf e><#return e.lane!e></#function>
<#function widthOf e><#return e.width!1></#function>

<#-- The expression for how many primitives `count` elements take. -->
<#function primitives e count><#return e.lane???then(count + " * " + e.width, count)></#function>

<#-- The expression that formats the element `value` with the variable `format`. -->
<#function formatted e value>
  <#return e.lane???then(value + ".toString(format)", "String.format(format, " + value + (e.half!false)?then(".getFloat32()", "") + ")")>
</#function>

<#function table e rows columns><#return "Shapes.table(${rows}, ${columns}, i -> ${formatted(e, 'load(i)')})"></#function>

<#macro marker package name what>
<@java package="${types.api}.types.${package}" name=name>
import java.lang.foreign.MemorySegment;
import java.nio.Buffer;
import ${types.api}.types.common.PrimitiveStorage;

/**
 * ${what} in off-heap memory.
 *
 * @param <T> the buffer type for its primitives
 */
public interface ${name}<T extends Buffer> extends PrimitiveStorage<T> {
    /** Returns the size of the elements in bytes. */
    long getNumBytes();

    /** Returns the size of the array header and the elements in bytes. */
    long getNumBytesWithHeader();

    /** Returns the memory of the elements. */
    MemorySegment getSegment();

    /** Returns the memory of the array header and the elements. */
    MemorySegment getSegmentWithHeader();
}
</@java>
</#macro>

<#macro imports e>
  <#local t = laneOf(e)>
import dev.updraft.memory.Shapes;
import java.lang.foreign.MemorySegment;
import java.nio.${t.buffer};
import java.nio.ByteOrder;
<#if t.half>
import ${types.api}.types.HalfFloat;
</#if>
import ${types.api}.types.arrays.${t.array};
<#if e.lane??>
import ${types.api}.types.vectors.${e.name};
</#if>
</#macro>

<#-- `shape` lists the fields that give the extents, in the order that the constructors take them. -->
<#macro storage class e shape>
  <#local t = laneOf(e), width = widthOf(e)>
    /** This class. */
    public static final Class<${class}> TYPE = ${class}.class;

    private static final long serialVersionUID = 1;

    <#if class == "VectorInt3">/** The lanes of all elements. */
    @SuppressWarnings("ProtectedMembersInFinalClass") // As in TornadoVM.
    protected<#else>private</#if> final ${t.array} storage;

<#nested>

    private ${e.java} load(int index) {
<#if e.lane??>
        int first = index * ${width};
        return new ${e.name}(${types.repeat(width, "storage.get(first + #)")});
<#else>
        return storage.get(index);
</#if>
    }

    private void store(int index, ${e.java} value) {
<#if e.lane??>
        int first = index * ${width};
        ${types.repeat(width, "storage.set(first + #, value.get(#));", "\n        ")}
<#else>
        storage.set(index, value);
</#if>
    }

    /** Sets every <#if e.lane??>lane of every </#if>element to {@code value}. */
    public void fill(${t.java} value) {
        storage.init(value);
    }

    /** Sets every element to zero. */
    <#if class?starts_with("Matrix") && shape?has_content>@Override </#if>public void clear() {
        storage.clear();
    }

    /** Overwrites the elements with those of {@code other}, in storage order. */
    public void set(${class} other) {
        for (int i = 0; i < size(); i++) {
            storage.set(i, other.storage.get(i));
        }
    }

    /** Returns a copy. */
    public ${class} duplicate() {
        ${class} copy = new ${class}(${shape?join(", ")});
        copy.set(this);
        return copy;
    }

    /** Returns the array that holds the elements. It is not a copy. */
    public ${t.array} getArray() {
        return storage;
    }

    @Override
    public int size() {
        return ${primitives(e, shape?has_content?then(shape?join(" * "), "16"))};
    }

    @Override
    public void loadFromBuffer(${t.buffer} buffer) {
        getSegment().asByteBuffer().order(ByteOrder.nativeOrder())<#if t.bytes gt 1>.as${t.buffer}()</#if>.put(buffer);
    }

    @Override
    public ${t.buffer} asBuffer() {
        return ${t.buffer}.wrap(getSegment().toArray(java.lang.foreign.ValueLayout.JAVA_${t.raw?upper_case}));
    }
<#list {"getNumBytes": "getNumBytesOfSegment", "getNumBytesWithHeader": "getNumBytesOfSegmentWithHeader",
    "getSegment": "getSegment", "getSegmentWithHeader": "getSegmentWithHeader"} as name, target>

    @Override
    public ${name?starts_with("getNum")?then("long", "MemorySegment")} ${name}() {
        return storage.${target}();
    }
</#list>
</#macro>

<#-- The constructors of a shape with the given extents, whose bodies start with `assign`. -->
<#macro constructors class e extents assign>
  <#local t = laneOf(e), parameters = extents?map(name -> "int " + name)?join(", "), names = extents?join(", ")>
  <#local length = widthOf(e)?c>
  <#list extents as extent><#local length = "Shapes.times(${length}, ${extent})"></#list>
    /** Creates one that shares {@code array}. */
    public ${class}(${parameters}, ${t.array} array) {
        ${assign}
        this.storage = array;
    }

    /** Creates one that holds zeros. */
    public ${class}(${parameters}) {
        this(${names}, new ${t.array}(${length}));
    }
</#macro>

<#-- `get` and `set` for the element at the given coordinates, which `index` flattens. -->
<#macro accessors e coordinates index>
  <#local parameters = coordinates?map(name -> "int " + name)?join(", ")>
  <#local position = "{@code " + (coordinates?size gt 1)?then("(" + coordinates?join(", ") + ")", coordinates[0]) + "}">

    /** Returns <#if e.lane??>a copy of </#if>the element at ${position}. */
    public ${e.java} get(${parameters}) {
        return load(${index});
    }

    /** Stores {@code value} at ${position}. */
    public void set(${parameters}, ${e.java} value) {
        store(${index}, value);
    }
</#macro>

<#macro scale class e>
  <#local t = laneOf(e)>

    /** Multiplies every element by {@code factor}. */
    public static void scale(${class} target, ${t.java} factor) {
        for (int i = 0; i < target.size(); i++) {
            target.storage.set(i, ${types.apply(t, "mult", "target.storage.get(i)", "factor")});
        }
    }
</#macro>

<#-- Both toString methods, given expressions for the heading, the elements, and whether they are few. -->
<#macro text e heading elements small>

    /** Returns the elements, each shown with {@code format}. */
    public String toString(String format) {
        return ${elements};
    }

    @Override
    public String toString() {
        String heading = ${heading};
        return ${small} ? heading + "\n" + toString("${e.format}") : heading;
    }
</#macro>
