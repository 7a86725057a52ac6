package uk.ac.manchester.tornado.matrix;

import uk.ac.manchester.tornado.api.types.matrix.Matrix4x4Float;

/** Operations on one matrix. */
public final class MatrixFloatOps {
    private static final int SIDE = 4;

    private MatrixFloatOps() {}

    /** Inverts a matrix in place, by Gauss-Jordan elimination in doubles. A singular one gets infinities or NaN. */
    public static void inverse(Matrix4x4Float matrix) {
        // The matrix, and to its right what becomes the inverse.
        double[][] rows = new double[SIDE][2 * SIDE];
        for (int row = 0; row < SIDE; row++) {
            for (int column = 0; column < SIDE; column++) {
                rows[row][column] = matrix.get(row, column);
            }
            rows[row][SIDE + row] = 1;
        }
        for (int column = 0; column < SIDE; column++) {
            raisePivot(rows, column);
            eliminate(rows, column);
        }
        for (int row = 0; row < SIDE; row++) {
            for (int column = 0; column < SIDE; column++) {
                matrix.set(row, column, (float) (rows[row][SIDE + column] / rows[row][row]));
            }
        }
    }

    private static void raisePivot(double[][] rows, int column) {
        for (int row = column + 1; row < SIDE; row++) {
            if (Math.abs(rows[row][column]) > Math.abs(rows[column][column])) {
                double[] larger = rows[row];
                rows[row] = rows[column];
                rows[column] = larger;
            }
        }
    }

    private static void eliminate(double[][] rows, int column) {
        for (int row = 0; row < SIDE; row++) {
            if (row != column) {
                double factor = rows[row][column] / rows[column][column];
                for (int k = column; k < 2 * SIDE; k++) {
                    rows[row][k] -= factor * rows[column][k];
                }
            }
        }
    }
}
