package uk.ac.manchester.tornado.matrix;

import uk.ac.manchester.tornado.api.types.arrays.FloatArray;
import uk.ac.manchester.tornado.api.types.collections.VectorFloat;
import uk.ac.manchester.tornado.api.types.matrix.Matrix2DDouble;
import uk.ac.manchester.tornado.api.types.matrix.Matrix2DFloat;
import uk.ac.manchester.tornado.api.types.matrix.Matrix4x4Float;

/** Products of matrices and vectors. */
public final class MatrixMath {
    private static final int SIDE = 4;

    private MatrixMath() {}

    /** Stores {@code a b} in {@code c}, which may be one of them. */
    public static void sgemm(Matrix4x4Float a, Matrix4x4Float b, Matrix4x4Float c) {
        float[] product = new float[SIDE * SIDE];
        for (int cell = 0; cell < product.length; cell++) {
            for (int k = 0; k < SIDE; k++) {
                product[cell] += a.get(cell / SIDE, k) * b.get(k, cell % SIDE);
            }
        }
        for (int cell = 0; cell < product.length; cell++) {
            c.set(cell, product[cell]);
        }
    }

    /** Stores {@code a b} in {@code c}, which must be another matrix. */
    public static void sgemm(Matrix2DFloat a, Matrix2DFloat b, Matrix2DFloat c) {
        c.multiply(a, b);
    }

    /** Stores {@code a b} in {@code c}, which must be another matrix. */
    public static void dgemm(Matrix2DDouble a, Matrix2DDouble b, Matrix2DDouble c) {
        c.multiply(a, b);
    }

    /** Stores {@code m x} in {@code y}, which must be another array. */
    public static void multiply(FloatArray y, Matrix2DFloat m, FloatArray x) {
        for (int row = 0; row < m.getNumRows(); row++) {
            float sum = 0;
            for (int column = 0; column < m.getNumColumns(); column++) {
                sum += m.get(row, column) * x.get(column);
            }
            y.set(row, sum);
        }
    }

    /** Stores {@code m x} in {@code y}, which must be another vector. */
    public static void multiply(VectorFloat y, Matrix2DFloat m, VectorFloat x) {
        multiply(y.getArray(), m, x.getArray());
    }
}
