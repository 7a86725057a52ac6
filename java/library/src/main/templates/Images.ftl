<#import "common/types.ftl" as types>
<#import "common/containers.ftl" as containers>
<@containers.marker "images" "TornadoImagesInterface" "An image"/>
<@containers.marker "volumes" "TornadoVolumesInterface" "A three-dimensional grid of voxels"/>

<#macro extents names>
  <#list names as name>

    /** Returns the extent along ${name?lower_case}. */
    public int ${name}() {
        return ${name?lower_case}Size;
    }
  </#list>
</#macro>

<#-- Statistics of each channel, computed in float. -->
<#macro statistics class e>
  <#local S = e.lane???then("Float" + e.width, "float")>
  <#list {"mean": "mean", "min": "minimum", "max": "maximum", "stdDev": "standard deviation"} as name, what>

    /** Returns the ${what}<#if e.lane??> of each channel</#if>. */
    public ${S} ${name}() {
        return ${e.lane???then("new ${S}(" + types.repeat(e.width, "channel(#).${name}()") + ")", "channel(0).${name}()")};
    }
  </#list>

    private Channel channel(int channel) {
        return new Channel(xSize * ySize, i -> storage.get(${containers.primitives(e, "i")} + channel));
    }

    /** Returns the size and the statistics, as one line. */
    public String ${(class == "ImageFloat")?then("summerise", "summarise")}() {
        <#local shown = e.lane???then("%s", "%e")>
        return String.format(
                "${class}<%dx%d>: min=${shown}, max=${shown}, mean=${shown}, sd=${shown}",
                xSize, ySize, min(), max(), mean(), stdDev());
    }
</#macro>

<#assign bytes = types.vectorsOf(types.Byte, [3, 4])?map(v -> v + {"format": "{" + types.repeat(v.width, "%3d", ",") + "}"})>
<#list bytes + [types.Float] + types.vectorsOf(types.Float, [3, 4, 8]) as e>
<#assign I = "Image" + e.name, t = containers.laneOf(e), width = containers.widthOf(e)>
<@java package="${types.api}.types.images" name=I>
<@containers.imports e/>
<#if t.floating>
import ${types.api}.types.utils.FloatingPointError;
<#else>
import ${types.api}.types.vectors.Float${width};
</#if>

/** An off-heap image of {@code ${e.java}} pixels, in which x varies fastest. */
public final class ${I} implements TornadoImagesInterface<${t.buffer}> {
<@containers.storage I e, ["xSize", "ySize"]>
    private final int xSize;
    private final int ySize;

<@containers.constructors I e, ["width", "height"] "this.xSize = width;\n        this.ySize = height;"/>

    /** Creates a copy of {@code rows}, each of which holds the channels of one row of pixels. */
    public ${I}(${t.java}[][] rows) {
        this(Shapes.rowLength(rows)<#if e.lane??> / ${width}</#if>, rows.length);
        int next = 0;
        for (${t.java}[] row : rows) {
            Shapes.requireLength(row.length, ${containers.primitives(e, "xSize")});
            for (${t.java} value : row) {
                storage.set(next++, value);
            }
        }
    }
<@extents ["X", "Y"]/>

    /** Returns the number of primitives, as {@link #size()} does. */
    public int numElements() {
        return size();
    }
<@containers.accessors e, ["index"] "index"/>
<@containers.accessors e, ["x", "y"] "y * xSize + x"/>

    /** Overwrites the first primitives with {@code values}. */
    public void put(${t.java}[] values) {
        for (int i = 0; i < values.length; i++) {
            storage.set(i, values[i]);
        }
    }
<@containers.scale I e/>
<@statistics I e/>
<#if t.floating>

    /** Measures how far the pixels are from those of {@code expected}. Images of different sizes give -1. */
    public FloatingPointError calculateULP(${I} expected) {
        if (xSize != expected.xSize || ySize != expected.ySize) {
            return new FloatingPointError(-1, 0, 0, 0);
        }
        return FloatingPointError.between(storage, expected.storage, ${width});
    }
</#if>

    /** Returns the top left {@code width} by {@code height} pixels, each shown with {@code format}. */
    public String toString(String format, int width, int height) {
        return Shapes.table(height, width, i -> ${containers.formatted(e, "get(i % width, i / width)")});
    }
<@containers.text e '"${I} <" + xSize + " x " + ySize + ">"', (e.lane?? && I != "ImageByte4")?then(
    'Shapes.join(xSize * ySize, "\\n", i -> load(i).toString(format))', containers.table(e, "ySize", "xSize"))
    e.lane???then("xSize <= 8 && ySize <= 8", "xSize < 16 && ySize < 16")/>
</@containers.storage>
}
</@java>
</#list>

<#assign e = types.vector(types.Short, 2)>
<@java package="${types.api}.types.volumes" name="VolumeShort2">
<@containers.imports e/>

/** An off-heap volume of {@code Short2} voxels, in which x varies fastest and z slowest. */
public final class VolumeShort2 implements TornadoVolumesInterface<ShortBuffer> {
<@containers.storage "VolumeShort2" e, ["xSize", "ySize", "zSize"]>
    private final int xSize;
    private final int ySize;
    private final int zSize;

<@containers.constructors "VolumeShort2" e, ["width", "height", "depth"]
    "this.xSize = width;\n        this.ySize = height;\n        this.zSize = depth;"/>
<@extents ["X", "Y", "Z"]/>
<@containers.accessors e, ["x", "y", "z"] "(z * ySize + y) * xSize + x"/>

    /** Returns the voxels, each shown with {@code format}, a line for each row of each slice. */
    public String toString(String format) {
        return Shapes.join(zSize, "", z -> "z = " + z + "\n"
                + Shapes.table(ySize, xSize, i -> get(i % xSize, i / xSize, z).toString(format)));
    }

    @Override
    public String toString() {
        return "VolumeShort2 <" + ySize + " x " + xSize + " x " + zSize + ">";
    }
</@containers.storage>
}
</@java>
