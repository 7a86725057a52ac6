package dev.updraft.libraries;

import dev.updraft.engine.Routine;
import org.jspecify.annotations.Nullable;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;

/**
 * A matrix in compressed sparse rows.
 *
 * @param rows their number
 * @param width the number of columns
 * @param entries the number of elements that are stored
 * @param offsets where each row's entries start, and then where the last row's end
 * @param indices each entry's column
 * @param values each entry's value
 */
public record SparseRows(int rows, int width, int entries, IntArray offsets, IntArray indices, FloatArray values) {
    /** Throws if an array is too short. */
    public SparseRows {
        Sizes.requireAtLeast("rows", rows, 0);
        Sizes.requireRoom("csrRowOffsets", offsets, rows + 1L);
        Sizes.requireRoom("csrColInd", indices, entries);
        Sizes.requireRoom("csrValues", values, entries);
    }

    /** Multiplies it by a vector. */
    public void times(FloatArray x, FloatArray y) {
        for (@Parallel int row = 0; row < rows; row++) {
            y.set(row, dot(row, x, 1, 0));
        }
    }

    /** Multiplies it by a matrix of {@code columns} columns. Dense matrices are stored row after row. */
    public void times(FloatArray b, FloatArray c, int columns) {
        for (@Parallel int row = 0; row < rows; row++) {
            for (@Parallel int j = 0; j < columns; j++) {
                c.set(row * columns + j, dot(row, b, columns, j));
            }
        }
    }

    private float dot(int row, FloatArray dense, int columns, int column) {
        float sum = 0;
        for (int entry = offsets.get(row); entry < offsets.get(row + 1); entry++) {
            sum += values.get(entry) * dense.get(indices.get(entry) * columns + column);
        }
        return sum;
    }

    /** Checks the arguments of {@code times}, and describes it for cuSPARSE. A vector has one column. */
    public @Nullable Routine routine(FloatArray factor, FloatArray result, int columns) {
        Sizes.requireRoom("The dense factor", factor, width, columns);
        Sizes.requireRoom("The result", result, rows, columns);
        Sizes.requireApart(result, factor, values);
        Routine routine = Routine.of("sparse", offsets, indices, values, factor, result);
        routine = routine.with("rows", rows).with("inner", width).with("columns", columns);
        return rows == 0 || width == 0 || columns == 0 || entries == 0 ? null : routine.with("entries", entries);
    }
}
