<#import "common/types.ftl" as types>
<#import "common/containers.ftl" as containers>
<#assign package = types.api + ".types.matrix", Float4 = types.vector(types.Float, 4)>
<@containers.marker "matrix" "TornadoMatrixInterface" "A row-major matrix"/>

<#list [types.Int, types.Float, types.Double, Float4] as e>
<#assign M = "Matrix2D" + e.name, t = containers.laneOf(e), Line = "Vector" + t.name>
<#assign flat = e.lane???then(" of the storage, read as a matrix of single values", "")>
<@java package=package name=M>
<@containers.imports e/>
import ${types.api}.types.collections.${Line};

/** An off-heap, row-major matrix of {@code ${e.java}} elements. */
public final class ${M} extends Matrix2DType implements TornadoMatrixInterface<${t.buffer}> {
<@containers.storage M e, ["ROWS", "COLUMNS"]>
<@containers.constructors M e, ["rows", "columns"] "super(rows, columns);"/>
<#if !e.lane??>

    /** Creates a copy of {@code rows}, which must all have one length. */
    public ${M}(${e.java}[][] rows) {
        this(rows.length, Shapes.rowLength(rows));
        for (int i = 0; i < ROWS; i++) {
            Shapes.requireLength(rows[i].length, COLUMNS);
            for (int j = 0; j < COLUMNS; j++) {
                set(i, j, rows[i][j]);
            }
        }
    }
</#if>
<@containers.accessors e, ["row", "column"] "row * COLUMNS + column"/>

    /** Returns a copy of a row${flat}. */
    public ${Line} row(int row) {
        return line(row * COLUMNS, 1, COLUMNS);
    }

    /** Returns a copy of a column${flat}. */
    public ${Line} column(int column) {
        return line(column, COLUMNS, ROWS);
    }

    /** Returns a copy of the main diagonal${flat}. */
    public ${Line} diag() {
        return line(0, COLUMNS + 1, Math.min(ROWS, COLUMNS));
    }

    private ${Line} line(int first, int stride, int length) {
        ${Line} line = new ${Line}(length);
        for (int i = 0; i < length; i++) {
            line.set(i, storage.get(first + i * stride));
        }
        return line;
    }

    /** Overwrites this matrix with the product of {@code a} and {@code b}, which must be other matrices. */
    public void multiply(${M} a, ${M} b) {
        for (int i = 0; i < ROWS; i++) {
            for (int j = 0; j < COLUMNS; j++) {
                ${e.java} sum = ${e.lane???then("new " + e.name + "()", "0")};
                for (int k = 0; k < a.COLUMNS; k++) {
                    sum <#if e.lane??>= ${e.name}.add(sum, ${e.name}.mult(a.get(i, k), b.get(k, j)))<#else>+= a.get(i, k) * b.get(k, j)</#if>;
                }
                set(i, j, sum);
            }
        }
    }

    /** Transposes a square matrix in place. Shapes are fixed, so any other ${e.lane???then('throws', 'is left as it is')}. */
    public static void transpose(${M} matrix) {
        if (matrix.ROWS != matrix.COLUMNS) {
<#if e.lane??>
            throw new ${types.api}.exceptions.TornadoRuntimeException("Only a square matrix can be transposed in place");
<#else>
            return;
</#if>
        }
        for (int i = 0; i < matrix.ROWS; i++) {
            for (int j = 0; j < i; j++) {
                ${e.java} below = matrix.get(i, j);
                matrix.set(i, j, matrix.get(j, i));
                matrix.set(j, i, below);
            }
        }
    }
<@containers.scale M e/>
<@containers.text e '"Matrix${t.name} <" + ROWS + " x " + COLUMNS + ">"' containers.table(e, "ROWS", "COLUMNS") + ".trim()"
    "ROWS < 16 && COLUMNS < 16"/>
</@containers.storage>
}
</@java>
</#list>

<#list [types.Short, types.Int, types.Long, types.Float, types.Double, Float4] as e>
<#assign M = "Matrix3D" + e.name>
<@java package=package name=M>
<@containers.imports e/>

/** An off-heap, three-dimensional matrix of {@code ${e.java}} elements. The last index varies fastest. */
public final class ${M} extends Matrix3DType implements TornadoMatrixInterface<${containers.laneOf(e).buffer}> {
<@containers.storage M e, ["ROWS", "COLUMNS", "DEPTH"]>
<@containers.constructors M e, ["rows", "columns", "depth"] "super(rows, columns, depth);"/>
<#if !e.lane??>

    /** Creates a copy of {@code values}, which must not be ragged. */
    public ${M}(${e.java}[][][] values) {
        this(values.length, Shapes.rowLength(values), values.length == 0 ? 0 : Shapes.rowLength(values[0]));
        for (int i = 0; i < ROWS; i++) {
            Shapes.requireLength(values[i].length, COLUMNS);
            for (int j = 0; j < COLUMNS; j++) {
                Shapes.requireLength(values[i][j].length, DEPTH);
                for (int k = 0; k < DEPTH; k++) {
                    set(i, j, k, values[i][j][k]);
                }
            }
        }
    }
</#if>
<@containers.accessors e, ["i", "j", "k"] "(i * COLUMNS + j) * DEPTH + k"/>
<@containers.scale M e/>
<@containers.text e '"${M} <" + ROWS + " x " + COLUMNS + " x " + DEPTH + ">"' 
    containers.table(e, "ROWS * COLUMNS", "DEPTH") + ".trim()" "ROWS < 16 && COLUMNS < 16 && DEPTH < 16"/>
</@containers.storage>
}
</@java>
</#list>

<@java package=package name="Matrix4x4Float">
<@containers.imports Float4/>
import ${types.api}.types.utils.FloatingPointError;

/** An off-heap, row-major 4 by 4 matrix of {@code float} elements. */
public final class Matrix4x4Float implements TornadoMatrixInterface<FloatBuffer> {
<@containers.storage "Matrix4x4Float" types.Float, []>
    /** Creates one that holds zeros. */
    public Matrix4x4Float() {
        this(new FloatArray(16));
    }

    /** Creates one that shares {@code array}. */
    public Matrix4x4Float(FloatArray array) {
        this.storage = array;
    }
<#list ["Rows", "Columns"] as extent>

    /** Returns 4. */
    public int getNum${extent}() {
        return 4;
    }
</#list>
<@containers.accessors types.Float, ["index"] "index"/>
<@containers.accessors types.Float, ["row", "column"] "row * 4 + column"/>

    /** Returns a copy of a row. */
    public Float4 row(int row) {
        return new Float4(${types.repeat(4, "get(row, #)")});
    }

    /** Returns a copy of a column. */
    public Float4 column(int column) {
        return new Float4(${types.repeat(4, "get(#, column)")});
    }

    /** Returns a copy of the main diagonal. */
    public Float4 diag() {
        return new Float4(${types.repeat(4, "get(#, #)")});
    }

    /** Makes this the identity matrix. */
    public void identity() {
        clear();
        ${types.repeat(4, "set(#, #, 1);", "\n        ")}
    }

    /** Measures how far the elements are from those of {@code expected}. */
    public FloatingPointError calculateULP(Matrix4x4Float expected) {
        return FloatingPointError.between(storage, expected.storage, 1);
    }

    /** Returns the rows, each shown with {@code format}, which takes four values. */
    public String toString(String format) {
        return Shapes.join(4, "\n", i -> row(i).toString(format)).trim();
    }

    @Override
    public String toString() {
        return "MatrixFloat <4 x 4>\n" + toString("%.3f,%.3f,%.3f,%.3f");
    }
</@containers.storage>
}
</@java>
