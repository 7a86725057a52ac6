package dev.updraft.algorithms;

import java.util.function.IntFunction;
import org.jspecify.annotations.Nullable;

/**
 * A view of a matrix in a {@link Column}. Blocks, transposes and mirror images are views too, so one routine for lower
 * triangles serves them all.
 *
 * @param order if not null, which stored row each row is. Such a view can only be cut into blocks.
 */
record Matrix(
        Column data,
        int origin,
        int rowStride,
        int columnStride,
        int rows,
        int columns,
        @Nullable Column order) {
    /** The matrices of a batch, by their index. */
    interface Batch extends IntFunction<Matrix> {
        /** Matrices that follow each other in {@code data}, each row after row. */
        static Batch of(Column data, int rows, int columns) {
            return item -> new Matrix(data, item * rows * columns, columns, 1, rows, columns, null);
        }

        static Batch scratch(char type, int count, int rows, int columns) {
            return of(Column.scratch(type, (long) count * rows * columns), rows, columns);
        }

        default Batch block(int row, int column, int rows, int columns) {
            return item -> apply(item).block(row, column, rows, columns);
        }

        default Batch transposed() {
            return item -> apply(item).transposed();
        }

        /** With the rows in the opposite order. */
        default Batch upsideDown() {
            return item -> apply(item).upsideDown();
        }

        /** With rows and columns in the opposite order, which turns an upper triangle into a lower one. */
        default Batch mirrored() {
            return upsideDown().transposed().upsideDown().transposed();
        }
    }

    /** Does something for one element of a batch. */
    interface Visitor {
        void visit(int item, int row, int column);
    }

    /** Visits every element of {@code count} matrices, in any order. */
    static void forEach(int count, int rows, int columns, Visitor visitor) {
        Team.forEach(count * rows * columns, i -> {
            int line = i / Math.max(columns, 1);
            int item = line / Math.max(rows, 1);
            visitor.visit(item, line - item * rows, i - line * columns);
        });
    }

    int index(int row, int column) {
        return origin + (order == null ? row : order.getInt(row)) * rowStride + column * columnStride;
    }

    float getFloat(int row, int column) {
        return data.getFloat(index(row, column));
    }

    double getDouble(int row, int column) {
        return data.getDouble(index(row, column));
    }

    long getBits(int row, int column) {
        return data.get(index(row, column));
    }

    void setBits(int row, int column, long bits) {
        data.set(index(row, column), bits);
    }

    void set(int row, int column, float value) {
        data.setFloat(index(row, column), value);
    }

    void set(int row, int column, double value) {
        data.setDouble(index(row, column), value);
    }

    Matrix block(int row, int column, int height, int width) {
        int first = origin + column * columnStride + (order == null ? row * rowStride : 0);
        return new Matrix(
                data, first, rowStride, columnStride, height, width, order == null ? null : order.slice(row, height));
    }

    Matrix transposed() {
        return new Matrix(data, origin, columnStride, rowStride, columns, rows, null);
    }

    Matrix upsideDown() {
        return new Matrix(data, origin + (rows - 1) * rowStride, -rowStride, columnStride, rows, columns, null);
    }

    Matrix reordered(Column storedRows) {
        return new Matrix(data, origin, rowStride, columnStride, rows, columns, storedRows);
    }

    /** Tells whether the compiler can see that a row's elements are neighbours. */
    boolean isByRows() {
        return Jit.isConstant(columnStride) && Math.abs(columnStride) == 1;
    }
}
