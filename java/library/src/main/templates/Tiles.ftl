<#import "common/types.ftl" as types>
<#assign tiles = types.api + ".tile">
<#-- The parameters or the arguments that give one number for each axis. -->
<#function ints name rank><#return (0..<rank)?map(axis -> "int " + name + axis)?join(", ")></#function>
<#function names name rank><#return (0..<rank)?map(axis -> name + axis)?join(", ")></#function>
<#-- Each has a name, what it gives, and its Java for floats and doubles, and for integers. -->
<#assign unary = [
    ["exp", "e to the power of each element", "TornadoMath.exp(x)"],
    ["exp2", "2 to the power of each element", "TornadoMath.pow(2f, x)"],
    ["log", "the natural logarithms", "TornadoMath.log(x)"],
    ["log2", "the logarithms to base 2", "TornadoMath.log2(x)"],
    ["sqrt", "the square roots", "TornadoMath.sqrt(x)"],
    ["rsqrt", "the reciprocals of the square roots", "1 / TornadoMath.sqrt(x)"],
    ["sin", "the sines", "TornadoMath.sin(x)"],
    ["cos", "the cosines", "TornadoMath.cos(x)"],
    ["tan", "the tangents", "TornadoMath.tan(x)"],
    ["sinh", "the hyperbolic sines", "Math.sinh(x)"],
    ["cosh", "the hyperbolic cosines", "Math.cosh(x)"],
    ["tanh", "the hyperbolic tangents", "TornadoMath.tanh(x)"],
    ["floor", "the elements rounded down", "TornadoMath.floor(x)", "x"],
    ["ceil", "the elements rounded up", "TornadoMath.ceil(x)", "x"],
    ["abs", "the magnitudes", "Math.abs(x)", "Math.abs(x)"],
    ["bitwiseNot", "the integers with every bit flipped", "", "~x"],
    ["logicalNot", "where a mask is false", "", "x ^ 1"]]>
<#assign binary = [
    ["add", "the sums", "x + y", "x + y"],
    ["sub", "the differences", "x - y", "x - y"],
    ["mul", "the products", "x * y", "x * y"],
    ["div", "the quotients", "x / y", "x / y"],
    ["remainder", "what Java's {@code %} gives", "x % y", "x % y"],
    ["maximum", "the greater of each pair", "Math.max(x, y)", "Math.max(x, y)"],
    ["minimum", "the lesser of each pair", "Math.min(x, y)", "Math.min(x, y)"],
    ["pow", "the powers", "TornadoMath.pow(x, y)"],
    ["atan2", "the angles of the points {@code (b, a)}", "TornadoMath.atan2(x, y)"],
    ["floorDiv", "the integers' quotients, rounded down", "", "Math.floorDiv(x, y)"],
    ["ceilDiv", "the integers' quotients, rounded up", "", "Math.ceilDiv(x, y)"],
    ["mulhi", "the high halves of the unsigned products", "",
        "(int) ((Integer.toUnsignedLong(x) * Integer.toUnsignedLong(y)) >>> Integer.SIZE)"],
    ["bitwiseAnd", "the bits that both integers have", "", "x & y"],
    ["bitwiseOr", "the bits that either integer has", "", "x | y"],
    ["bitwiseXor", "the bits that just one integer has", "", "x ^ y"],
    ["shiftLeft", "what Java's {@code <<} gives", "", "x << y"],
    ["shiftRight", "what Java's {@code >>} gives", "", "x >> y"],
    ["logicalAnd", "where both masks are true", "", "x & y"],
    ["logicalOr", "where either mask is true", "", "x | y"]]>
<#assign comparisons = {"lessThan": "<", "lessOrEqual": "<=", "greaterThan": ">", "greaterOrEqual": ">=",
    "equalTo": "==", "notEqualTo": "!="}>
<#assign reductions = [["sum", "add", "the sums"], ["prod", "mul", "the products"],
    ["max", "maximum", "the greatest elements"], ["min", "minimum", "the least elements"],
    ["reduceBitAnd", "bitwiseAnd", "the bits that all integers have"],
    ["reduceBitOr", "bitwiseOr", "the bits that any integer has"],
    ["reduceBitXor", "bitwiseXor", "the bits that an odd number of integers have"],
    ["allOf", "logicalAnd", "whether a mask is all true"], ["anyOf", "logicalOr", "whether a mask is anywhere true"]]>
<#assign arrays = {"FloatArray": "F32", "DoubleArray": "F64", "HalfFloatArray": "F16", "BFloat16Array": "BF16",
    "IntArray": "S32", "Int8Array": "S8", "ByteArray": "S8"}>

<#-- A method of Arithmetic, which computes in the Java type that holds its operands. -->
<#macro operation op operands>

    static Scalar ${op[0]}(${operands?keys?map(it -> "Scalar " + it)?join(", ")}) {
<#list [["int", "whole", "a.type().isInteger()", op[3]!""], ["double", "wide", "a.type() == DType.F64", op[2]],
        ["float", "single", "!a.type().isInteger()", op[2]]] as kind>
<#if kind[3] != "">
<#local isLast = kind[0] == "float" && (op[3]!"") != "", indent = isLast?then("", "    ")>
<#if !isLast>
        if (${kind[2]}) {
</#if>
<#list operands as scalar, number>
        ${indent}${kind[0]} ${number} = ${scalar}.${kind[1]}();
</#list>
        ${indent}return Scalar.of(a.type(), ${kind[3]});
<#if !isLast>
        }
</#if>
</#if>
</#list>
<#if op[2] == "" || (op[3]!"") == "">
        throw new IllegalArgumentException("${op[0]} takes tiles of ${(op[2] == "")?then("integers", "floating-point numbers")}");
</#if>
    }
</#macro>

<@java package=tiles name="Arithmetic">
import ${types.api}.math.TornadoMath;

/** The operations on single elements. Their operands have one type. */
final class Arithmetic {
    private Arithmetic() {}
<#list unary as op><@operation op {"a": "x"}/></#list>
<#list binary as op><@operation op {"a": "x", "b": "y"}/></#list>
<@operation ["fma", "", "Math.fma(x, y, z)", "x * y + z"] {"a": "x", "b": "y", "c": "z"}/>
<#list comparisons as name, sign>

    static Scalar ${name}(Scalar a, Scalar b) {
        if (a.type().isInteger()) {
            return Scalar.of(a.whole() ${sign} b.whole());
        }
        return Scalar.of(a.type() == DType.F64 ? a.wide() ${sign} b.wide() : a.single() ${sign} b.single());
    }
</#list>
}
</@java>

<@java package=tiles name="PartitionView">
import static ${tiles}.Triple.require;

import dev.updraft.kernel.Intrinsics;
import java.util.Objects;

/** A view that is cut into equal tiles. Its methods name a tile by its index along each axis. */
public final class PartitionView {
    private final TensorView view;
    private final Triple shape;

    PartitionView(TensorView view, Triple shape) {
        require(view.getRank() == shape.rank(), "A partition needs one tile size for each axis of its view");
        this.view = view;
        this.shape = shape;
    }

    /** Returns the type of the elements. */
    public DType getDType() {
        return view.type;
    }

    /** Returns the number of axes. */
    public int getRank() {
        return shape.rank();
    }

    /** Returns a tile's size along an axis. */
    public int getTileDimension(int axis) {
        return shape.along(axis);
    }

    /** Returns the number of tiles along an axis, counting a partial one. */
    public int getBlockCount(int axis) {
        return Math.ceilDiv(view.getExtent(axis), shape.along(axis));
    }
<#list 1..3 as rank>
<#assign block = ints("block", rank), at = "Triple.position(" + names("block", rank) + ")">

    /** Reads a tile, which must lie wholly in the view. */
    public Tile load(${block}) {
        Triple block = whole(${at});
        return Tile.of(view.type, shape, (p, r, c) -> view.read(place(block, p, r, c)));
    }

    /** Reads a tile, with zeros for what lies outside the view. */
    public Tile loadMasked(${block}) {
        return loadMasked(ranked(${at}));
    }

    /** Writes a tile, which must lie wholly in the view. */
    public void store(Tile tile, ${block}) {
        Triple block = whole(${at});
        fitting(tile).forEach((p, r, c) -> view.write(place(block, p, r, c), tile.at(p, r, c)));
    }

    /** Writes the part of a tile that lies in the view. */
    public void storeMasked(Tile tile, ${block}) {
        storeMasked(tile, ranked(${at}));
    }

    /** Reads a tile whose elements other blocks may be updating atomically. */
    public Tile atomicLoad(${block}) {
        return load(${names("block", rank)});
    }

    /** Subtracts each element from the view's atomically. */
    public void atomicSub(Tile tile, ${block}) {
        Scalar zero = Scalar.of(tile.type, -0.0f);
        atomicAdd(tile.map(tile.type, element -> Arithmetic.sub(zero, element)), ${names("block", rank)});
    }
<#list [["Add", "ADD", "Adds each element to the view's"], ["Store", "EXCHANGE", "Stores each element"],
    ["Exchange", "EXCHANGE", "Stores each element"], ["Min", "MIN", "Keeps the lesser of each pair"],
    ["Max", "MAX", "Keeps the greater of each pair"], ["And", "AND", "Keeps the bits that both integers have"],
    ["Or", "OR", "Keeps the bits that either integer has"], ["Xor", "XOR", "Keeps the bits that just one integer has"]] as op>

    /** ${op[2]} atomically. */
    public void atomic${op[0]}(Tile tile, ${block}) {
        update(Intrinsics.${op[1]}, tile, whole(${at}));
    }
</#list>
</#list>

    private Tile loadMasked(Triple block) {
        return Tile.of(view.type, shape, (p, r, c) -> {
            Triple place = place(block, p, r, c);
            return view.contains(place) ? view.read(place) : Scalar.of(view.type, 0);
        });
    }

    private void storeMasked(Tile tile, Triple block) {
        fitting(tile).forEach((p, r, c) -> {
            Triple place = place(block, p, r, c);
            if (view.contains(place)) {
                view.write(place, tile.at(p, r, c));
            }
        });
    }

    private void update(int operation, Tile tile, Triple block) {
        boolean isBitwise = operation == Intrinsics.AND || operation == Intrinsics.OR || operation == Intrinsics.XOR;
        require(!isBitwise || view.type == DType.S32, "Bitwise atomic operations take views of S32");
        fitting(tile).forEach((p, r, c) -> view.update(operation, place(block, p, r, c), tile.at(p, r, c)));
    }

    /** Returns the position in the view of an element of a tile. */
    private Triple place(Triple block, int p, int r, int c) {
        return new Triple(
                block.rank(),
                block.plane() * shape.plane() + p,
                block.row() * shape.row() + r,
                block.column() * shape.column() + c);
    }

    private Triple ranked(Triple block) {
        require(block.rank() == shape.rank(), "A tile is named by one index for each axis of its view");
        return block;
    }

    private Triple whole(Triple block) {
        Objects.checkIndex(block.plane(), view.extents.plane() / shape.plane());
        Objects.checkIndex(block.row(), view.extents.row() / shape.row());
        Objects.checkIndex(block.column(), view.extents.column() / shape.column());
        return ranked(block);
    }

    private Triple fitting(Tile tile) {
        require(tile.type == view.type, "The tile must have the view's type of element. Cast it");
        require(tile.shape.hasSizesOf(shape), "The tile must have the partition's shape");
        return shape;
    }
}
</@java>

<@java package=tiles name="TileContext">
import static ${tiles}.Triple.require;

import dev.updraft.kernel.Intrinsics;
import org.jspecify.annotations.Nullable;
<#list (arrays?keys + ["FP8Array"])?sort as array>
import ${types.api}.types.arrays.${array};
</#list>

/**
 * What one block of a tile kernel can do. The task's {@code WorkerGrid} counts blocks.
 *
 * <p>An operation on several tiles stretches their axes of size 1 to match. Shapes or types that do not fit cause an
 * {@link IllegalArgumentException}.
 */
public final class TileContext {
    /** Where a direct call on the host has placed this block, along x, y and z. */
    private int @Nullable [] index;

    private int @Nullable [] count;

    /** Creates a context, to be given to a task. */
    public TileContext() {}

    /** Places the block, for a direct call of a kernel. A task with this context as an argument ignores it. */
    public void setBlockIndex(int x, int y, int z) {
        index = new int[] {x, y, z};
    }

    /** Sets the size of the grid, for a direct call of a kernel. A task with this context as an argument ignores it. */
    public void setBlockCount(int x, int y, int z) {
        count = new int[] {x, y, z};
    }
<#list ["X", "Y", "Z"] as axis>

    /** Returns this block's index along ${axis?lower_case}. */
    public int bid${axis}() {
        return index == null ? Intrinsics.globalId(${axis?index}) : index[${axis?index}];
    }

    /** Returns the number of blocks along ${axis?lower_case}. */
    public int numBlocks${axis}() {
        return count == null ? Intrinsics.globalSize(${axis?index}) : count[${axis?index}];
    }
</#list>
<#list arrays as array, type>
<#list 1..3 as rank>

    /** Sees an array as a tensor of {@link DType#${type}} with these extents. */
    public TensorView view(${array} array, ${ints("extent", rank)}) {
        return new TensorView(array, DType.${type}, Triple.shape(${names("extent", rank)}));
    }
</#list>

    /** Sees an array as a matrix that starts at {@code offset}, and whose rows start {@code rowStride} apart. */
    public TensorView viewStrided(${array} array, int offset, int rows, int columns, int rowStride) {
        return new TensorView(array, DType.${type}, Triple.shape(rows, columns), offset, rowStride);
    }
</#list>

    /** Sees bytes as a matrix of {@code S8} or {@code F16}. The offset and the stride count elements of that type. */
    public TensorView viewStrided(ByteArray array, DType type, int offset, int rows, int columns, int rowStride) {
        require(type == DType.S8 || type == DType.F16, "Bytes can be seen as S8 or F16");
        return new TensorView(array, type, Triple.shape(rows, columns), offset, rowStride);
    }
<#list 1..3 as rank>
<#assign sizes = ints("size", rank), shape = "Triple.shape(" + names("size", rank) + ")">

    /** Sees an array as a tensor in one of the two 8-bit formats. */
    public TensorView view(FP8Array array, DType format, ${ints("extent", rank)}) {
        require(format.isFp8(), "The format must be FP8_E4M3 or FP8_E5M2");
        return new TensorView(array, format, Triple.shape(${names("extent", rank)}));
    }

    /** Cuts a view into tiles of these sizes. */
    public PartitionView partition(TensorView view, ${sizes}) {
        return new PartitionView(view, ${shape});
    }

    /** Returns a tile of zeros. */
    public Tile zeros(DType type, ${sizes}) {
        return full(type, 0, ${names("size", rank)});
    }

    /** Returns a tile of ones. */
    public Tile ones(DType type, ${sizes}) {
        return full(type, 1, ${names("size", rank)});
    }

    /** Returns a tile whose elements all have one value. */
    public Tile full(DType type, double value, ${sizes}) {
        return Tile.of(type, ${shape}, (p, r, c) -> Scalar.of(type, value));
    }

    /** Returns a tile that counts from 0 in row-major order. */
    public Tile iota(DType type, ${sizes}) {
        Triple shape = ${shape};
        return Tile.of(type, shape, (p, r, c) -> Scalar.of(type, shape.indexOf(p, r, c)));
    }

    /** Stretches the axes of size 1 to these sizes. */
    public Tile broadcast(Tile tile, ${sizes}) {
        Triple shape = ${shape};
        require(tile.shape.joinedWith(shape).hasSizesOf(shape), "A broadcast cannot make a tile smaller");
        return Tile.of(tile.type, shape, tile::at);
    }

    /** Returns the same elements, in row-major order, in another shape. */
    public Tile reshape(Tile tile, ${sizes}) {
        return tile.reshaped(${shape});
    }

    /** Cuts a tile into parts of these sizes, and returns the part with these indices. */
    public Tile extract(Tile tile, ${sizes}, ${ints("block", rank)}) {
        return tile.part(${shape}, Triple.position(${names("block", rank)}));
    }
</#list>
<#list unary as op>

    /** Returns ${op[1]}. */
    public Tile ${op[0]}(Tile tile) {
        return tile.map(tile.type, Arithmetic::${op[0]});
    }
</#list>
<#list binary as op>

    /** Returns ${op[1]}. */
    public Tile ${op[0]}(Tile a, Tile b) {
        return a.zip(a.type, b, Arithmetic::${op[0]});
    }
</#list>
<#list comparisons as name, sign>

    /** Returns the mask of {@code a ${sign} b}. */
    public Tile ${name}(Tile a, Tile b) {
        return a.zip(DType.PRED, b, Arithmetic::${name});
    }

    /** Returns the mask of {@code a ${sign} b}, where {@code b} is first converted to the tile's type. */
    public Tile ${name}(Tile a, double b) {
        return a.map(DType.PRED, element -> Arithmetic.${name}(element, Scalar.of(a.type, b)));
    }
</#list>
<#list reductions as op>

    /** Returns ${op[2]} along an axis, which is left with size 1. */
    public Tile ${op[0]}(Tile tile, int axis) {
        return tile.reduce(axis, Arithmetic::${op[1]});
    }
</#list>

    /** Returns the running sums along an axis. */
    public Tile prefixSum(Tile tile, int axis) {
        return tile.scan(axis, Arithmetic::add);
    }

    /** Returns the running products along an axis. */
    public Tile prefixProduct(Tile tile, int axis) {
        return tile.scan(axis, Arithmetic::mul);
    }

    /** Multiplies each element by a factor, which is first converted to the tile's type. */
    public Tile scale(Tile tile, double factor) {
        return tile.map(tile.type, element -> Arithmetic.mul(element, Scalar.of(tile.type, factor)));
    }

    /** Returns {@code a * b + c} for each element, with no rounding of the product. */
    public Tile fma(Tile a, Tile b, Tile c) {
        a.requireTypeOf(b);
        a.requireTypeOf(c);
        Triple shape = a.shape.joinedWith(b.shape).joinedWith(c.shape);
        return Tile.of(a.type, shape, (p, r, k) -> Arithmetic.fma(a.at(p, r, k), b.at(p, r, k), c.at(p, r, k)));
    }

    /** Returns the mask of the elements that are NaN. */
    public Tile isNaN(Tile tile) {
        return notEqualTo(tile, tile);
    }

    /** Returns the mask of the elements that are infinite. */
    public Tile isInfinite(Tile tile) {
        return tile.map(DType.PRED, element -> Scalar.of(element.isInfinite()));
    }

    /** Chooses each element by a mask. */
    public Tile select(Tile mask, Tile whenTrue, Tile whenFalse) {
        require(mask.type == DType.PRED, "The mask must come from a comparison");
        whenTrue.requireTypeOf(whenFalse);
        Triple shape = mask.shape.joinedWith(whenTrue.shape).joinedWith(whenFalse.shape);
        return Tile.of(whenTrue.type, shape, (p, r, c) -> {
            Scalar yes = whenTrue.at(p, r, c);
            Scalar no = whenFalse.at(p, r, c);
            return mask.at(p, r, c).isTrue() ? yes : no;
        });
    }

    /** Returns the matrix product of {@code a} and {@code b}, added to {@code sum} term by term and in its type. */
    public Tile mma(Tile a, Tile b, Tile sum) {
        require(sum.shape.hasSizesOf(Triple.shape(a.shape.row(), b.shape.column())), "The sum must have the product's shape");
        return a.times(b, sum.type, sum::at);
    }

    /** Returns a matrix product: {@code S32} of integers, {@code F16} of {@code F16} or 8 bits, or else {@code F32} or {@code F64}. */
    public Tile matmul(Tile a, Tile b) {
        DType type = a.type == DType.F16 || a.type.isFp8() ? DType.F16 : a.type.widened();
        return a.times(b, type, (p, r, c) -> Scalar.of(type, 0));
    }

    /** Exchanges a matrix's rows and columns. */
    public Tile transpose(Tile tile) {
        require(tile.getRank() == 2, "Only a tile of rank 2 can be transposed");
        return Tile.of(tile.type, Triple.shape(tile.shape.column(), tile.shape.row()), (p, r, c) -> tile.at(0, c, r));
    }

    /** Joins two tiles along an axis. */
    public Tile concat(Tile a, Tile b, int axis) {
        return a.followedBy(b, axis);
    }

    /** Converts each element as Java's casts do, and rounds to the nearest value of a narrow type. */
    public Tile cast(Tile tile, DType type) {
        return tile.map(type, element -> element);
    }

    /** Takes the bits of each element for those of another type of the same width. */
    public Tile bitcast(Tile tile, DType type) {
        require(type.bytes() == tile.type.bytes(), "A bitcast must keep the width of the elements");
        return type == tile.type ? tile : tile.map(type, element -> Scalar.fromBits(type, element.bits()));
    }
}
</@java>
