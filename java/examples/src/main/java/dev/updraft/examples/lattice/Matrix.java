package dev.updraft.examples.lattice;

import dev.updraft.examples.lattice.Complex.F64;
import java.util.Arrays;

/** A small dense complex matrix on the host, for set-up and for the reference. A spinor is a column of 12. */
final class Matrix {
    static final F64 ZERO = new F64(0, 0);
    static final F64 ONE = new F64(1, 0);
    static final F64 I = new F64(0, 1);

    interface Entries {
        F64 at(int row, int col);
    }

    private final int rows;
    private final int cols;
    private final F64[] entries;

    Matrix(int rows, int cols, Entries entry) {
        this.rows = rows;
        this.cols = cols;
        entries = new F64[rows * cols];
        Arrays.setAll(entries, i -> entry.at(i / cols, i % cols));
    }

    static Matrix identity(int size) {
        return new Matrix(size, size, (row, col) -> row == col ? ONE : ZERO);
    }

    static Matrix square(F64... byRows) {
        int size = (int) Math.sqrt(byRows.length);
        return new Matrix(size, size, (row, col) -> byRows[row * size + col]);
    }

    F64 at(int row, int col) {
        return entries[row * cols + col];
    }

    Matrix plus(Matrix other) {
        return new Matrix(rows, cols, (row, col) -> at(row, col).plus(other.at(row, col)));
    }

    Matrix minus(Matrix other) {
        return plus(other.times(-1));
    }

    Matrix times(double factor) {
        return times(new F64(factor, 0));
    }

    Matrix times(F64 factor) {
        return new Matrix(rows, cols, (row, col) -> at(row, col).times(factor));
    }

    Matrix times(Matrix other) {
        return new Matrix(rows, other.cols, (row, col) -> {
            F64 sum = ZERO;
            for (int k = 0; k < cols; k++) {
                sum = sum.plus(at(row, k).times(other.at(k, col)));
            }
            return sum;
        });
    }

    Matrix adjoint() {
        return new Matrix(/* rows= */ cols, /* cols= */ rows, (i, j) -> at(j, i).conjugate());
    }

    /** The Kronecker product. */
    Matrix tensor(Matrix inner) {
        return new Matrix(
                rows * inner.rows,
                cols * inner.cols,
                (row, col) ->
                        at(row / inner.rows, col / inner.cols).times(inner.at(row % inner.rows, col % inner.cols)));
    }

    /** Gauss-Jordan elimination without pivoting, which suits a Hermitian, positive definite matrix. */
    Matrix inverse() {
        Matrix result = this;
        for (int pivot = 0; pivot < rows; pivot++) {
            result = result.exchange(pivot);
        }
        return result;
    }

    double normSquared() {
        return Arrays.stream(entries)
                .mapToDouble(c -> c.re() * c.re() + c.im() * c.im())
                .sum();
    }

    private Matrix exchange(int pivot) {
        F64 reciprocal = new F64(1 / at(pivot, pivot).re(), 0);
        return new Matrix(rows, cols, (row, col) -> {
            F64 scaled = col == pivot ? reciprocal : at(pivot, col).times(reciprocal);
            return row == pivot
                    ? scaled
                    : (col == pivot ? ZERO : at(row, col))
                            .plus(at(row, pivot).times(scaled).times(-1));
        });
    }
}
