package uk.ac.manchester.tornado.api.types;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import java.nio.IntBuffer;
import org.junit.jupiter.api.Test;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;
import uk.ac.manchester.tornado.api.types.collections.VectorInt3;
import uk.ac.manchester.tornado.api.types.images.ImageFloat;
import uk.ac.manchester.tornado.api.types.matrix.Matrix2DInt;
import uk.ac.manchester.tornado.api.types.matrix.Matrix3DFloat4;
import uk.ac.manchester.tornado.api.types.utils.FloatingPointError;
import uk.ac.manchester.tornado.api.types.utils.VolumeOps;
import uk.ac.manchester.tornado.api.types.vectors.Byte4;
import uk.ac.manchester.tornado.api.types.vectors.Float3;
import uk.ac.manchester.tornado.api.types.vectors.Float4;
import uk.ac.manchester.tornado.api.types.vectors.Int3;
import uk.ac.manchester.tornado.api.types.vectors.Short2;
import uk.ac.manchester.tornado.api.types.volumes.VolumeShort2;
import uk.ac.manchester.tornado.api.utils.QuantizationUtils;
import uk.ac.manchester.tornado.api.utils.TornadoAPIUtils;

class ShapedTypesTest {
    @Test
    void vectorsWorkLaneByLane() {
        var x = new Float3(1, 0, 0);
        assertArrayEquals(
                new float[] {0, 0, 1}, Float3.cross(x, new Float3(0, 1, 0)).toArray());
        assertArrayEquals(
                new float[] {0, 0.6f, 0.8f},
                Float3.normalise(new Float3(0, 3, 4)).toArray());
        assertArrayEquals(
                new float[] {-1, 3, 4}, Float3.sub(new Int3(0, 3, 4), x).toArray());
        var bytes = new Byte4((byte) 127, (byte) 1, (byte) -128, (byte) 0);
        assertArrayEquals(
                new byte[] {-128, 2, -127, 1}, Byte4.inc(bytes, (byte) 1).toArray());
        x.getArray()[2] = 5;
        assertEquals(5, x.getZ());
    }

    @Test
    void aCollectionPacksItsLanesAndHandsOutCopies() {
        var collection = new VectorInt3(IntArray.fromElements(-1, -2, -3, -4, -5, 6));
        collection.get(1).setX(99);
        assertEquals(2, collection.getLength());
        assertArrayEquals(new int[] {-1, -2, 6}, collection.max().toArray());
        collection.loadFromBuffer(IntBuffer.wrap(new int[] {7, 8}));
        assertArrayEquals(new int[] {3, 3, 3}, collection.sum().toArray());
    }

    @Test
    void matricesAreRowMajor() {
        var a = new Matrix2DInt(new int[][] {{1, 2, 3}, {4, 5, 6}});
        var product = new Matrix2DInt(2, 2);
        product.multiply(a, new Matrix2DInt(new int[][] {{1, 0}, {0, 1}, {1, 1}}));
        Matrix2DInt.transpose(product);
        assertArrayEquals(new int[] {4, 10, 5, 11}, product.getArray().toHeapArray());
        assertArrayEquals(new int[] {3, 6}, a.column(2).getArray().toHeapArray());
        assertArrayEquals(new int[] {1, 5}, a.diag().getArray().toHeapArray());

        var cube = new Matrix3DFloat4(2, 3, 5);
        cube.set(1, 2, 3, new Float4(0, 9, 0, 0));
        assertEquals(9, cube.getArray().get(((1 * 3 + 2) * 5 + 3) * 4 + 1));
    }

    @Test
    void impossibleShapesAreRefused() {
        assertThrows(IllegalArgumentException.class, () -> new Matrix2DInt(65536, 65536));
        assertThrows(NegativeArraySizeException.class, () -> new Matrix2DInt(-2, -2));
        assertThrows(IllegalArgumentException.class, () -> new Matrix2DInt(new int[][] {{1, 2}, {3}}));
    }

    @Test
    void anImageHasXFastestAndMeasuresItself() {
        var image = new ImageFloat(new float[][] {{2, 4, 4, 4}, {5, 5, 7, 9}});
        assertEquals(7, image.get(2, 1));
        assertEquals(5, image.mean());
        assertEquals(2, image.stdDev());

        ImageFloat other = image.duplicate();
        other.set(0, 0, 2 + 8 * Math.ulp(2f));
        FloatingPointError error = other.calculateULP(image);
        assertEquals(8, error.getMaxUlp());
        assertEquals(1, error.getAverageUlp());
        assertEquals(1, error.getErrors());
    }

    @Test
    void aLinearFieldInterpolatesExactly() {
        var volume = new VolumeShort2(4, 4, 4);
        for (int i = 0; i < 64; i++) {
            volume.set(i % 4, i / 4 % 4, i / 16, new Short2((short) (1000 * (i % 4)), (short) 0));
        }
        var size = new Float3(4, 4, 4);
        var point = new Float3(1.75f, 2, 2);
        assertEquals(1250f / 32766, VolumeOps.interp(volume, size, point), 1e-7);
        assertArrayEquals(
                new float[] {1000f / 32766, 0, 0},
                VolumeOps.grad(volume, size, point).toArray(),
                1e-7f);
    }

    @Test
    void utilities() {
        assertEquals(10 - 128 * 2 + 3 * -1, QuantizationUtils.dp4a_packed(0x80000003, 0x020000FF, 10));
        assertEquals(3L << 30, TornadoAPIUtils.parseSize(" 3 gb"));
        assertThrows(NumberFormatException.class, () -> TornadoAPIUtils.parseSize("1.5GB"));
        assertEquals("999 B", TornadoAPIUtils.humanReadableByteCount(999, true));
    }
}
