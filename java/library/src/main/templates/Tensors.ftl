<#import "common/types.ftl" as types>
<#assign tensors = types.api + ".types.tensors">
<#assign kinds = [["FP16", "HALF_FLOAT", types.Half], ["FP32", "FLOAT", types.Float], ["FP64", "DOUBLE", types.Double],
    ["Byte", "INT8", types.Byte], ["Int16", "INT16", types.Short], ["Int32", "INT32", types.Int], ["Int64", "INT64", types.Long]]>

<@java package=tensors name="DType">
/** The type of a tensor's elements. */
public enum DType {
<#list kinds as kind>
    /** {@code ${kind[2].java}}. */
    ${kind[1]}${kind?has_next?then(",", "")}
</#list>
}
</@java>

<#list kinds as kind>
<#assign name = "Tensor" + kind[0], t = kind[2]>
<@java package=tensors name=name>
import java.lang.foreign.MemorySegment;
import java.nio.ByteOrder;
import java.nio.${t.buffer};
<#if t.half>
import ${types.api}.types.HalfFloat;
</#if>
import ${types.api}.types.arrays.${t.array};

/** A {@link ${t.array}} with a shape. */
public final class ${name} extends Tensor {
    private final ${t.array} array;

    /** Creates a tensor of zeros. */
    public ${name}(Shape shape) {
        super(DType.${kind[1]}, shape);
        array = new ${t.array}(shape.getSize());
    }

    /** Sets every element. */
    public void init(${t.java} value) {
        array.init(value);
    }

    /** Returns an element, counting in row-major order. */
    public ${t.java} get(int index) {
        return array.get(index);
    }

    /** Sets an element, counting in row-major order. */
    public void set(int index, ${t.java} value) {
        array.set(index, value);
    }

    @Override
    public int getSize() {
        return array.getSize();
    }

    @Override
    public MemorySegment getSegment() {
        return array.getSegment();
    }

    /** Returns a buffer that shares the elements. */
    public ${t.buffer} get${t.buffer}() {
        return getSegment().asByteBuffer().order(ByteOrder.nativeOrder())${(t.bytes == 1)?then("", ".as" + t.buffer + "()")};
    }
}
</@java>
</#list>
