package dev.updraft.device;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static uk.ac.manchester.tornado.api.enums.DataTransferMode.EVERY_EXECUTION;
import static uk.ac.manchester.tornado.cublas.enums.CuBlasOperation.CUBLAS_OP_N;
import static uk.ac.manchester.tornado.cublas.enums.CuBlasOperation.CUBLAS_OP_T;

import org.junit.jupiter.api.Test;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.types.HalfFloat;
import uk.ac.manchester.tornado.api.types.arrays.BFloat16Array;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;
import uk.ac.manchester.tornado.api.types.arrays.HalfFloatArray;
import uk.ac.manchester.tornado.cublas.CuBlas;
import uk.ac.manchester.tornado.cufft.CuFft;

/** TornadoVM's library tasks keep the conventions of cuBLAS and cuFFT, on any device. */
final class LibraryTasksTest {
    private static final int N = CUBLAS_OP_N.operation();
    private static final int T = CUBLAS_OP_T.operation();

    @Test
    void productsAreByColumnsWithStridesAndTransposes() {
        // The columns (1, 2), (3, 4) and (5, 6), each padded to three elements.
        FloatArray a = FloatArray.fromElements(1, 2, 0, 3, 4, 0, 5, 6, 0);
        FloatArray gram = FloatArray.fromElements(Float.NaN, Float.NaN, Float.NaN, Float.NaN);
        FloatArray x = FloatArray.fromElements(10, 1);
        FloatArray y = FloatArray.fromElements(1, 7, 2, 7, 3);
        FloatArray squares = new FloatArray(3);
        Oracle.execute(new TaskGraph("blas")
                .libraryTask("gram", CuBlas::cublasSgemm, N, T, 2, 2, 3, 2f, a, 3, a, 3, 0f, gram, 2)
                .libraryTask("gemv", CuBlas::cublasSgemv, T, 2, 3, 1f, a, 3, x, -1, 100f, y, 2)
                .libraryTask(
                        "batch",
                        CuBlas::cublasSgemmStridedBatched,
                        T,
                        N,
                        1,
                        1,
                        2,
                        1f,
                        a,
                        2,
                        3L,
                        a,
                        2,
                        3L,
                        0f,
                        squares,
                        1,
                        1L,
                        3)
                .transferToHost(EVERY_EXECUTION, gram, y, squares));
        assertArrayEquals(new float[] {70, 88, 88, 112}, gram.toHeapArray());
        assertArrayEquals(new float[] {121, 7, 243, 7, 365}, y.toHeapArray());
        assertArrayEquals(new float[] {5, 25, 61}, squares.toHeapArray());
        assertThrows(
                IllegalArgumentException.class, () -> CuBlas.cublasSgemm(N, N, 2, 2, 2, 1, a, 1, a, 2, 0, gram, 2));
    }

    @Test
    void narrowFloatsAreSummedAsFloats() {
        HalfFloatArray halves = new HalfFloatArray(3000);
        halves.init(new HalfFloat(1f));
        BFloat16Array brains = new BFloat16Array(512);
        for (int i = 0; i < brains.getSize(); i++) {
            brains.setFloat(i, 1);
        }
        HalfFloatArray half = new HalfFloatArray(1);
        BFloat16Array brain = new BFloat16Array(1);
        Oracle.execute(new TaskGraph("narrow")
                .libraryTask(
                        "half", CuBlas::cublasGemmExFP16, N, N, 1, 1, 3000, 1f, halves, 1, halves, 3000, 0f, half, 1)
                .libraryTask(
                        "brain", CuBlas::cublasGemmExBF16, N, N, 1, 1, 512, 1f, brains, 1, brains, 512, 0f, brain, 1)
                .transferToHost(EVERY_EXECUTION, half, brain));
        assertEquals(3000f, half.get(0).getFloat32());
        assertEquals(512f, brain.getFloat(0));
    }

    @Test
    void anInverseTransformDoesNotDivide() {
        FloatArray signal = FloatArray.fromElements(1, 2, 3, 4);
        FloatArray spectrum = new FloatArray(6);
        FloatArray back = new FloatArray(4);
        FloatArray pair = new FloatArray(4);
        Oracle.execute(new TaskGraph("fft")
                .libraryTask("forward", CuFft::cufftForwardR2C, signal, spectrum, 4, 1)
                .libraryTask("inverse", CuFft::cufftInverseC2R, spectrum, back, 4, 1)
                .libraryTask("complex", CuFft::cufftInverseC2C, signal, pair, 2, 1)
                .transferToHost(EVERY_EXECUTION, spectrum, back, pair));
        assertArrayEquals(new float[] {10, 0, -2, 2, -2, 0}, spectrum.toHeapArray(), 1e-6f);
        assertArrayEquals(new float[] {4, 8, 12, 16}, back.toHeapArray(), 1e-6f);
        assertArrayEquals(new float[] {4, 6, -2, -2}, pair.toHeapArray(), 1e-6f);
    }
}
