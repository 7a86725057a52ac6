package dev.updraft.libraries;

import dev.updraft.engine.Routine;
import org.jspecify.annotations.Nullable;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.math.TornadoMath;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;

/**
 * The softmax of each row of a matrix.
 *
 * @param input the matrix, row after row
 * @param output the result, which may be the same array
 * @param rows their number
 * @param columns the length of each
 */
public record Softmax(FloatArray input, FloatArray output, int rows, int columns) {
    /** Throws if an array is too short. */
    public Softmax {
        Sizes.requireRoom("input", input, rows, columns);
        Sizes.requireRoom("output", output, rows, columns);
    }

    /** Computes it. */
    public void run() {
        for (@Parallel int row = 0; row < rows; row++) {
            float greatest = Float.NEGATIVE_INFINITY;
            for (int j = 0; j < columns; j++) {
                greatest = Math.max(greatest, input.get(row * columns + j));
            }
            float sum = 0;
            for (int j = 0; j < columns; j++) {
                sum += TornadoMath.exp(input.get(row * columns + j) - greatest);
            }
            for (int j = 0; j < columns; j++) {
                output.set(row * columns + j, TornadoMath.exp(input.get(row * columns + j) - greatest) / sum);
            }
        }
    }

    /** Describes it for cuDNN. */
    public @Nullable Routine routine() {
        Routine routine = Routine.of("softmax", input, output);
        return rows == 0 || columns == 0 ? null : routine.with("rows", rows).with("columns", columns);
    }
}
