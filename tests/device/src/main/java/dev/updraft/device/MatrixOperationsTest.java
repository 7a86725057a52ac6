package dev.updraft.device;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import java.util.Random;
import java.util.function.IntUnaryOperator;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import uk.ac.manchester.tornado.api.KernelContext;
import uk.ac.manchester.tornado.api.enums.MMAShape;
import uk.ac.manchester.tornado.api.types.BFloat16;
import uk.ac.manchester.tornado.api.types.FP8;
import uk.ac.manchester.tornado.api.types.HalfFloat;
import uk.ac.manchester.tornado.api.types.arrays.ByteArray;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;
import uk.ac.manchester.tornado.api.types.arrays.HalfFloatArray;
import uk.ac.manchester.tornado.api.types.arrays.Int8Array;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;
import uk.ac.manchester.tornado.api.types.matrix.Matrix8x8Float;
import uk.ac.manchester.tornado.api.utils.QuantizationUtils;

/** Matrix operations give the plain product. The inputs are small integers, whose sums are exact in any order. */
final class MatrixOperationsTest {
    private static final int ROWS = 16;
    private static final int COLUMNS = 8;
    private static final int DEPTH = 64;

    private final int[] a = new Random(1).ints(ROWS * DEPTH, -7, 8).toArray();
    private final int[] b = new Random(2).ints(DEPTH * COLUMNS, -7, 8).toArray();
    private final FloatArray c = new FloatArray(ROWS * COLUMNS);

    private void assertProduct(int start, IntUnaryOperator actual) {
        for (int cell = 0; cell < ROWS * COLUMNS; cell++) {
            int expected = start;
            for (int k = 0; k < DEPTH; k++) {
                expected += a[cell / COLUMNS * DEPTH + k] * b[k * COLUMNS + cell % COLUMNS];
            }
            assertEquals(expected, actual.applyAsInt(cell), "cell " + cell);
        }
    }

    private static HalfFloatArray halves(int[] numbers, IntUnaryOperator bits) {
        HalfFloatArray array = new HalfFloatArray(numbers.length);
        IntStream.range(0, numbers.length)
                .forEach(i -> array.set(i, new HalfFloat((short) bits.applyAsInt(numbers[i]))));
        return array;
    }

    private static void multiplyHalves(
            KernelContext context, HalfFloatArray a, HalfFloatArray b, FloatArray c, boolean brain) {
        int[] left = context.allocateIntLocalArray(256);
        int[] right = context.allocateIntLocalArray(64);
        HalfFloat[] swizzled = context.allocateHalfFloatLocalArray(256);
        float[] sums = context.mmaFragment(3);
        for (int k = 0; k < DEPTH; k += 16) {
            for (int i = context.localIdx; i < 128; i += 32) {
                context.asyncCopyToLocal(left, 128 + i, a, i / 8 * DEPTH + k + i % 8 * 2);
                context.asyncCopyToLocal(right, i % 64, b, k * COLUMNS + i % 64 * 2);
                context.mmaStoreBSwizzled(swizzled, i / 8, i % 8, 8, b.get(k * COLUMNS + i), 256);
            }
            context.asyncCopyCommit();
            context.asyncCopyWaitGroup(0);
            context.localBarrier();
            HalfFloat[] rows = context.mmaLoadA(left, 16, 512);
            if (brain) {
                sums = context.mmaBF16(rows, context.mmaLoadB(right, 16), sums, MMAShape.M16N8K16);
            } else {
                sums = context.mma(rows, context.mmaLoadBSwizzled(swizzled, 16, 256), sums, MMAShape.M16N8K16);
            }
            context.localBarrier();
        }
        context.mmaStore(sums, c, 0, 0, COLUMNS);
    }

    private void runHalves(HalfFloatArray left, HalfFloatArray right, boolean brain) {
        GridTasks.run(
                1,
                32,
                1,
                g -> g.task("t", MatrixOperationsTest::multiplyHalves, new KernelContext(), left, right, c, brain),
                c);
    }

    @Test
    void halvesAndBfloats() {
        for (boolean brain : new boolean[] {false, true}) {
            IntUnaryOperator bits = n -> brain ? BFloat16.bf16FromFloat((float) n) : Float.floatToFloat16((float) n);
            runHalves(halves(a, bits), halves(b, bits), brain);
            assertProduct(3, cell -> (int) c.get(cell));
        }
    }

    @Test
    void aLaneThatThrowsDoesNotHangTheOthers() {
        HalfFloatArray left = new HalfFloatArray(a.length - 1);
        assertThrows(IndexOutOfBoundsException.class, () -> runHalves(left, new HalfFloatArray(b.length), false));
    }

    private static void multiplyBytes(
            KernelContext context, ByteArray a, ByteArray b, FloatArray c, IntArray d, int format) {
        int[] left = context.allocateIntLocalArray(128);
        int[] right = context.allocateIntLocalArray(64);
        float[] reals = context.mmaFragment(0);
        int[] ints = context.mmaFragmentInt(0);
        for (int k = 0; k < DEPTH; k += 32) {
            for (int i = context.localIdx; i < 128; i += 32) {
                context.asyncCopyToLocal(left, i, a, i / 8 * DEPTH + k + i % 8 * 4);
            }
            for (int i = context.localIdx; i < 64; i += 32) {
                int at = (k + i / 4 * 2) * COLUMNS + i % 4 * 2;
                int low = (b.get(at) & 0xFF) | (b.get(at + COLUMNS) & 0xFF) << 8;
                right[i] = low | (b.get(at + 1) & 0xFF) << 16 | b.get(at + COLUMNS + 1) << 24;
            }
            context.asyncCopyCommit();
            context.asyncCopyWaitGroup(0);
            context.localBarrier();
            if (format == 0) {
                ints = context.mmaInt8(
                        context.mmaLoadAInt8(left, 32), context.mmaLoadBInt8(right, 32), ints, MMAShape.M16N8K32);
            } else if (format == 1) {
                reals = context.mmaFP8E4M3(
                        context.mmaLoadAFP8(left, 32), context.mmaLoadBFP8(right, 32), reals, MMAShape.M16N8K32);
            } else {
                reals = context.mmaFP8E5M2(
                        context.mmaLoadAFP8(left, 32), context.mmaLoadBFP8(right, 32), reals, MMAShape.M16N8K32);
            }
            context.localBarrier();
        }
        context.mmaStore(reals, c, 0, 0, COLUMNS);
        context.mmaStoreInt(ints, d, 0, 0, COLUMNS);
    }

    private static ByteArray bytes(int[] numbers, int format) {
        ByteArray array = new ByteArray(numbers.length);
        for (int i = 0; i < numbers.length; i++) {
            float n = (float) numbers[i];
            array.set(i, format == 0 ? (byte) numbers[i] : format == 1 ? FP8.e4m3FromFloat(n) : FP8.e5m2FromFloat(n));
        }
        return array;
    }

    @Test
    void bytesAndEightBitFloats() {
        IntStream.range(0, 3).forEach(format -> {
            ByteArray left = bytes(a, format);
            ByteArray right = bytes(b, format);
            IntArray d = new IntArray(ROWS * COLUMNS);
            GridTasks.run(
                    1,
                    32,
                    1,
                    g -> g.task(
                            "t", MatrixOperationsTest::multiplyBytes, new KernelContext(), left, right, c, d, format),
                    c,
                    d);
            assertProduct(0, cell -> format == 0 ? d.get(cell) : (int) c.get(cell));
        });
    }

    private static void multiplyTiles(KernelContext context, FloatArray a, float[] b, FloatArray alsoB, FloatArray c) {
        if (context.groupIdx == 1) {
            context.matrixMultiply8x8(a, 8 * DEPTH, DEPTH, alsoB, 0, COLUMNS, c, 8 * COLUMNS, COLUMNS, DEPTH);
            return;
        }
        Matrix8x8Float sums = context.simdgroupMatrixZero();
        for (int k = 0; k < DEPTH; k += 8) {
            Matrix8x8Float left = context.simdgroupMatrixLoad(a, k, DEPTH);
            sums = context.simdgroupMatrixMultiplyAccumulate(
                    left, context.simdgroupMatrixLoad(b, k * COLUMNS, COLUMNS), sums);
        }
        context.simdgroupMatrixStore(sums, c, 0, COLUMNS);
    }

    private static float[] floats(int[] numbers) {
        float[] floats = new float[numbers.length];
        IntStream.range(0, numbers.length).forEach(i -> floats[i] = (float) numbers[i]);
        return floats;
    }

    @Test
    void tilesOfFloats() {
        FloatArray left = FloatArray.fromArray(floats(a));
        float[] right = floats(b);
        FloatArray offHeap = FloatArray.fromArray(right);
        GridTasks.run(
                2,
                32,
                1,
                g -> g.task("t", MatrixOperationsTest::multiplyTiles, new KernelContext(), left, right, offHeap, c),
                c);
        assertProduct(0, cell -> (int) c.get(cell));
    }

    private static void dots(KernelContext context, Int8Array a, Int8Array b, int[] out) {
        int i = context.globalIdx;
        out[i] = QuantizationUtils.dp4a(a, 4L * i, b, i, i);
    }

    @Test
    void dp4aAddsFourSignedProducts() {
        byte[] bytes = new byte[256];
        new Random(3).nextBytes(bytes);
        Int8Array array = Int8Array.fromArray(bytes);
        int[] out = new int[64];
        GridTasks.run(
                1, 64, 1, g -> g.task("t", MatrixOperationsTest::dots, new KernelContext(), array, array, out), out);
        IntUnaryOperator dot = i -> i
                + IntStream.range(0, 4)
                        .map(k -> bytes[4 * i + k] * bytes[i + k])
                        .sum();
        assertArrayEquals(IntStream.range(0, 64).map(dot).toArray(), out);
    }

    private static void swizzle(KernelContext context, int[] out) {
        byte[] bytes = context.allocateByteLocalArray(256);
        HalfFloat[] wide = context.allocateHalfFloatLocalArray(256);
        HalfFloat[] narrow = context.allocateHalfFloatLocalArray(256);
        int i = context.localIdx;
        context.swizzleStoreInt8(bytes, i / 32, i % 32, 32, (byte) i);
        context.swizzleStoreFp16Stride32(wide, i / 16, i % 16, 16, new HalfFloat((short) i));
        context.swizzleStoreFp16Stride16(narrow, i / 8, i % 8, 8, new HalfFloat((short) i));
        context.localBarrier();
        out[i] = (bytes[i] & 0xFF) | wide[i].getHalfFloatValue() << 8 | narrow[i].getHalfFloatValue() << 16;
        out[256 + i] = (context.swizzleLoadInt8(bytes, 0, 255 - i, 32) & 0xFF)
                + context.swizzleLoadFp16Stride32(wide, 0, 255 - i, 16).getHalfFloatValue()
                + context.swizzleLoadFp16Stride16(narrow, 0, 255 - i, 8).getHalfFloatValue();
    }

    @Test
    void swizzlesPermuteChunksOfBytes() {
        int[] out = new int[512];
        GridTasks.run(1, 256, 1, g -> g.task("t", MatrixOperationsTest::swizzle, new KernelContext(), out), out);
        IntUnaryOperator wide = at -> at ^ ((at >> 7) & 7) << 4;
        IntUnaryOperator narrow = at -> at ^ ((at >> 6) & 7) << 3;
        IntStream stored = IntStream.range(0, 256)
                .map(i ->
                        wide.applyAsInt(i) | (wide.applyAsInt(2 * i) / 2) << 8 | (narrow.applyAsInt(2 * i) / 2) << 16);
        assertArrayEquals(
                IntStream.concat(stored, IntStream.range(0, 256).map(i -> 3 * (255 - i)))
                        .toArray(),
                out);
    }
}
