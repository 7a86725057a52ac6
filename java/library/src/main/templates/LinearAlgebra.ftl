<#import "common/types.ftl" as types>
<#assign reals = [types.Float, types.Double]>
<@java package="dev.updraft.algorithms" name="LinearAlgebra">
import ${types.api}.types.arrays.DoubleArray;
import ${types.api}.types.arrays.FloatArray;
import ${types.api}.types.arrays.IntArray;

/**
 * Products, factorisations and solves of dense matrices.
 *
 * <p>A matrix is stored row after row. An array may hold any number of matrices, one after another, and the other arrays
 * of the call then hold as many. The right-hand sides {@code b} of a system are the columns of a matrix, as many as
 * its length implies, so a plain vector is one. A wrong length throws {@link IllegalArgumentException}, and a matrix that
 * cannot be factored throws {@link ArithmeticException}, which names the matrix and the column. Neither changes an array.
 */
public final class LinearAlgebra {
    private LinearAlgebra() {}
<#list reals as t><#list types.arrays(t) as A>
<#assign Ints = A?is_first?then("int[]", "IntArray"), Systems = t.name + "Systems">

    /** Sets {@code c} to the product of {@code a}, of {@code rows} by {@code inner}, and {@code b}. */
    public static void multiply(${A} a, ${A} b, ${A} c, int rows, int inner, int columns) {
        ${t.name}Product.multiply(Column.of(a), Column.of(b), Column.of(c), rows, inner, columns);
    }

    /** Replaces a symmetric positive definite matrix, of which the lower triangle counts, by the lower L with A = L L'. */
    public static void cholesky(${A} a, int n) {
        ${Systems}.of(Column.of(a), n).cholesky();
    }

    /** Replaces {@code b} by the solution of A x = b, given what {@code cholesky} made of A. */
    public static void solveCholesky(${A} lower, ${A} b, int n) {
        ${Systems}.of(Column.of(lower), n).solveCholesky(Column.of(b));
    }

    /**
     * Replaces a matrix by U on and above the diagonal, and below it by L, whose diagonal of ones is not stored.
     *
     * @param order takes n numbers for each matrix: row i of L U is row {@code order[i]} of A
     */
    public static void lu(${A} a, ${Ints} order, int n) {
        ${Systems}.of(Column.of(a), n).lu(Column.of(order));
    }

    /** Replaces {@code b} by the solution of A x = b, given what {@code lu} made of A. */
    public static void solveLu(${A} factors, ${Ints} order, ${A} b, int n) {
        ${Systems}.of(Column.of(factors), n).solveLu(Column.of(order), Column.of(b));
    }

    /** Replaces {@code b} by the solution of A x = b, and leaves {@code a} as it is. */
    public static void solve(${A} a, ${A} b, int n) {
        ${Systems}.of(Column.of(a), n).solve(Column.of(b));
    }

    /** As {@code solve}, for the triangle on and below the diagonal. */
    public static void solveLower(${A} a, ${A} b, int n) {
        ${Systems}.of(Column.of(a), n).solveTriangular(Column.of(b), false);
    }

    /** As {@code solve}, for the triangle on and above the diagonal. */
    public static void solveUpper(${A} a, ${A} b, int n) {
        ${Systems}.of(Column.of(a), n).solveTriangular(Column.of(b), true);
    }

    /**
     * Replaces {@code b} by x with {@code below[i] x[i - 1] + diagonal[i] x[i] + above[i] x[i + 1] = b[i]}. All four
     * arrays have n elements for each system. There is no pivoting, so the diagonal should dominate.
     */
    public static void solveTridiagonal(${A} below, ${A} diagonal, ${A} above, ${A} b, int n) {
        new ${t.name}Tridiagonal(Column.of(below), Column.of(diagonal), Column.of(above), Column.of(b), n).solve();
    }

    /** Factors a matrix with at least as many rows as columns into orthonormal columns, {@code q}, and a square upper triangle. */
    public static void qr(${A} a, ${A} q, ${A} r, int rows, int columns) {
        ${Systems}.qr(Column.of(a), Column.of(q), Column.of(r), rows, columns);
    }

    /** Finds the {@code x} for which A x is closest to b. A has at least as many rows as columns, which are independent. */
    public static void leastSquares(${A} a, ${A} b, ${A} x, int rows, int columns) {
        ${Systems}.leastSquares(Column.of(a), Column.of(b), Column.of(x), rows, columns);
    }
</#list></#list>
}
</@java>

<#list reals as t>
<#assign T = t.raw, get = "get" + t.Raw>
<@java package="dev.updraft.algorithms" name=t.name + "Systems">
import dev.updraft.algorithms.Matrix.Batch;

/** A batch of square matrices. It checks the arguments of {@link LinearAlgebra}, and puts the routines together. */
record ${t.name}Systems(Column a, int count, int n) {
    static ${t.name}Systems of(Column a, int size) {
        int n = Jit.constant(size);
        if (n < 1) {
            throw new IllegalArgumentException("A matrix needs a positive size, not " + n);
        }
        return new ${t.name}Systems(a, a.items("a", (long) n * n), n);
    }

    private Batch matrices() {
        return Batch.of(a, n, n);
    }

    /** Returns the number of right-hand sides in {@code b}, for matrices of this many rows. */
    private static int sides(Column a, Column b, int count, int rows) {
        a.requireApart("a", b, "b");
        if (count == 0) {
            b.requireLength("b", 0);
        }
        return b.items("b", (long) Math.max(count, 1) * rows);
    }

    void cholesky() {
        new ${t.name}Cholesky(count, n).factor(matrices());
    }

    void solveCholesky(Column b) {
        solveTriangular(b, false);
        int columns = sides(a, b, count, n);
        new ${t.name}Triangular(count, matrices().transposed().mirrored(), false).solve(n, columns, Batch.of(b, n, columns).upsideDown());
    }

    void solveTriangular(Column b, boolean isUpper) {
        int columns = sides(a, b, count, n);
        Batch sides = Batch.of(b, n, columns);
        var triangle = new ${t.name}Triangular(count, isUpper ? matrices().mirrored() : matrices(), false);
        triangle.requireRegular(n, isUpper);
        triangle.solve(n, columns, isUpper ? sides.upsideDown() : sides);
    }

    void lu(Column order) {
        order.requireLength("order", (long) count * n);
        var lu = new ${t.name}Lu(count, n, matrices());
        gather(lu.factors(), matrices(), n);
        lu.order().copyTo(order);
    }

    void solveLu(Column order, Column b) {
        order.requireLength("order", (long) count * n);
        int columns = sides(a, b, count, n);
        Team.forEach(order.length(), i -> {
            if (order.getInt(i) < 0 || order.getInt(i) >= n) {
                throw new IllegalArgumentException("order[" + i + "] is " + order.getInt(i) + ", which is no row");
            }
        });
        new ${t.name}Triangular(count, matrices(), false).requireRegular(n, false);
        substitute(matrices(), order, b, columns);
    }

    void solve(Column b) {
        int columns = sides(a, b, count, n);
        if (n > ${t.name}Small.LARGEST) {
            var lu = new ${t.name}Lu(count, n, matrices());
            Batch factors = lu.factors();
            if (lu.keepsRowsInPlace()) {
                factors = Batch.scratch('${t.code}', count, n, n);
                gather(lu.factors(), factors, n);
            }
            substitute(factors, lu.order(), b, columns);
            return;
        }
        Breakdown breakdown = new Breakdown(n);
        Column x = b.twin('${t.code}');
        Team.forEachOf(count, 1, item -> {
            Matrix held = ${t.name}Small.copyOf(matrices().apply(item));
            int[] order = ${t.name}Small.lu(held, breakdown, item);
            for (int j = 0; j < columns; j++) {
                ${t.name}Small.solve(held, order, Batch.of(b, n, columns).apply(item).block(0, j, n, 1), Batch.of(x, n, columns).apply(item).block(0, j, n, 1));
            }
        });
        breakdown.report("is singular");
        x.copyTo(b);
    }

    private void substitute(Batch factors, Column order, Column b, int columns) {
        Column x = b.twin('${t.code}');
        Batch solutions = Batch.of(x, n, columns);
        gather(item -> Batch.of(b, n, columns).apply(item).reordered(order.slice(item * n, n)), solutions, columns);
        new ${t.name}Triangular(count, factors, true).solve(n, columns, solutions);
        new ${t.name}Triangular(count, factors.mirrored(), false).solve(n, columns, solutions.upsideDown());
        x.copyTo(b);
    }

    private void gather(Batch from, Batch to, int columns) {
        Matrix.forEach(count, n, columns, (item, i, j) -> to.apply(item).set(i, j, from.apply(item).${get}(i, j)));
    }

    private static int tall(Column a, int rows, int columns) {
        if (columns < 1 || rows < columns) {
            throw new IllegalArgumentException("A matrix of " + rows + " by " + columns + " needs 1 to " + rows + " columns");
        }
        return a.items("a", (long) rows * columns);
    }

    static void qr(Column a, Column q, Column r, int rows, int columns) {
        int count = tall(a, rows, columns);
        q.requireLength("q", a.length());
        r.requireLength("r", (long) count * columns * columns);
        q.requireApart("q", r, "r");
        Batch matrices = Batch.of(a, rows, columns);
        var small = new ${t.name}ShelvedQr(count, rows, columns, columns);
        if (small.fits()) {
            small.unpack(matrices, Batch.of(q, rows, columns), Batch.of(r, columns, columns));
        } else {
            new ${t.name}Qr(count, rows, columns, matrices, 0, matrices).unpack(Batch.of(q, rows, columns), Batch.of(r, columns, columns));
        }
    }

    static void leastSquares(Column a, Column b, Column x, int rows, int size) {
        int columns = Jit.constant(size);
        int count = tall(a, rows, columns);
        int extra = sides(a, b, count, rows);
        x.requireLength("x", (long) count * columns * extra);
        var small = new ${t.name}ShelvedQr(count, rows, columns, extra);
        if (small.fits()) {
            small.solve(Batch.of(a, rows, columns), Batch.of(b, rows, extra), x);
        } else {
            new ${t.name}Qr(count, rows, columns, Batch.of(a, rows, columns), extra, Batch.of(b, rows, extra)).solve(extra, Batch.of(x, columns, extra));
        }
    }
}
</@java>
</#list>
