package uk.ac.manchester.tornado.api.types;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;

import java.nio.FloatBuffer;
import org.junit.jupiter.api.Test;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;
import uk.ac.manchester.tornado.api.types.matrix.Matrix2DFloat;
import uk.ac.manchester.tornado.api.types.matrix.Matrix4x4Float;
import uk.ac.manchester.tornado.matrix.MatrixFloatOps;
import uk.ac.manchester.tornado.matrix.MatrixMath;

/** Linear algebra on the API's matrices, and their buffers. */
class MatricesTest {
    private static Matrix4x4Float matrix(float... cells) {
        return new Matrix4x4Float(FloatArray.fromArray(cells));
    }

    @Test
    void anInverseNeedsAPivotAndAProductMayOverwriteItsOperand() {
        Matrix4x4Float pose = matrix(0, -2, 0, 1, 4, 0, 0, 2, 0, 0, 1, 3, 0, 0, 0, 1);
        Matrix4x4Float inverse = pose.duplicate();
        MatrixFloatOps.inverse(inverse);
        MatrixMath.sgemm(pose, inverse, inverse);
        assertArrayEquals(
                new float[] {1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1},
                inverse.getArray().toHeapArray());
    }

    @Test
    void productsGoRowByColumn() {
        Matrix2DFloat wide = new Matrix2DFloat(new float[][] {{1, 2, 3}, {4, 5, 6}});
        FloatArray vector = new FloatArray(2);
        MatrixMath.multiply(vector, wide, FloatArray.fromElements(1, 10, 100));
        assertArrayEquals(new float[] {321, 654}, vector.toHeapArray());
        Matrix2DFloat column = new Matrix2DFloat(2, 1);
        MatrixMath.sgemm(wide, new Matrix2DFloat(new float[][] {{1}, {10}, {100}}), column);
        assertArrayEquals(new float[] {321, 654}, column.getArray().toHeapArray());
    }

    @Test
    void aBufferHasAnArrayAndCanBeLoadedBack() {
        Matrix2DFloat row = new Matrix2DFloat(new float[][] {{1, 2}});
        FloatBuffer buffer = row.asBuffer();
        buffer.array()[1] = 7;
        row.loadFromBuffer(buffer);
        assertArrayEquals(new float[] {1, 7}, row.getArray().toHeapArray());
    }
}
