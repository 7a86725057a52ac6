package dev.updraft.device;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertDoesNotThrow;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static uk.ac.manchester.tornado.api.enums.DataTransferMode.EVERY_EXECUTION;
import static uk.ac.manchester.tornado.cublas.enums.CuBlasOperation.CUBLAS_OP_N;
import static uk.ac.manchester.tornado.cublas.enums.CuBlasOperation.CUBLAS_OP_T;

import dev.updraft.Bindings;
import dev.updraft.Updraft;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.condition.EnabledOnOs;
import org.junit.jupiter.api.condition.OS;
import org.junit.jupiter.api.function.Executable;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.TornadoExecutionPlan;
import uk.ac.manchester.tornado.api.exceptions.TornadoExecutionPlanException;
import uk.ac.manchester.tornado.api.types.HalfFloat;
import uk.ac.manchester.tornado.api.types.arrays.BFloat16Array;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;
import uk.ac.manchester.tornado.api.types.arrays.HalfFloatArray;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;
import uk.ac.manchester.tornado.cublas.CuBlas;
import uk.ac.manchester.tornado.cublas.CuBlasLt;
import uk.ac.manchester.tornado.cudnn.CuDnn;
import uk.ac.manchester.tornado.cufft.CuFft;
import uk.ac.manchester.tornado.cusparse.Cusparse;
import uk.ac.manchester.tornado.cutlass.Cutlass;

/** TornadoVM's library tasks keep the conventions of NVIDIA's libraries, on any device. */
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

    @Test
    void aTransformLeavesTheRestOfLongerArraysAndWorksInPlace() {
        FloatArray signal = FloatArray.fromElements(1, 2, 3, 4, 77);
        Oracle.execute(new TaskGraph("fft")
                .libraryTask("t", CuFft::cufftInverseC2C, signal, signal, 2, 1)
                .transferToHost(EVERY_EXECUTION, signal));
        assertArrayEquals(new float[] {4, 6, -2, -2, 77}, signal.toHeapArray(), 1e-6f);
    }

    private static HalfFloatArray halves(float... values) {
        HalfFloatArray halves = new HalfFloatArray(values.length);
        for (int i = 0; i < values.length; i++) {
            halves.set(i, new HalfFloat(values[i]));
        }
        return halves;
    }

    private static void assertHalves(HalfFloatArray actual, double... expected) {
        for (int i = 0; i < expected.length; i++) {
            assertEquals(expected[i], actual.get(i).getFloat32(), 1e-3 * (0.1 + Math.abs(expected[i])), "element " + i);
        }
    }

    @Test
    void aProductByRowsTakesABiasAndAnActivation() {
        // A B + bias is (-2, -0.5, 1, 4).
        HalfFloatArray a = halves(1, 2, 0, 0);
        HalfFloatArray b = halves(-3, -1.5f, 0, 1, 0, 0, 0, 1, 9, 9, 9, 9, 9, 9, 9, 9);
        HalfFloatArray bias = halves(1, 1, 1, 1);
        HalfFloatArray[] d =
                Stream.generate(() -> new HalfFloatArray(4)).limit(5).toArray(HalfFloatArray[]::new);
        Oracle.execute(new TaskGraph("layers")
                .libraryTask("relu", Cutlass::cutlassGemmBiasRelu, 1, 4, 4, a, b, bias, d[0])
                .libraryTask("gelu", Cutlass::cutlassGemmBiasGelu, 1, 4, 4, a, b, bias, d[1])
                .libraryTask("silu", Cutlass::cutlassGemmBiasSilu, 1, 4, 4, a, b, bias, d[2])
                .libraryTask("swish", Cutlass::cutlassGemmBiasHardSwish, 1, 4, 4, a, b, bias, d[3])
                .libraryTask("lt", CuBlasLt::ltMatmulGeluBiasFP16, N, N, 4, 1, 4, 1f, b, 4, a, 4, 0f, d[4], 4, bias)
                .transferToHost(EVERY_EXECUTION, (Object[]) d));
        assertHalves(d[0], 0, 0, 1, 4);
        assertHalves(d[1], -0.045500, -0.154269, 0.841345, 3.999873);
        assertHalves(d[2], -0.238406, -0.188770, 0.731059, 3.928055);
        assertHalves(d[3], -1 / 3.0, -1.25 / 6, 2 / 3.0, 4);
        assertHalves(d[4], -0.045402, -0.154286, 0.841192, 3.999930);
    }

    @Test
    void windowsSlideWithPaddingAndStrides() {
        FloatArray image = FloatArray.fromElements(1, 2, 3, 4, 5, 6, 7, 8, 9);
        FloatArray filters = FloatArray.fromElements(1, 0, 0, 10, 0, -1, 0, 0);
        FloatArray features = new FloatArray(8);
        FloatArray pooled = new FloatArray(4);
        FloatArray shares = FloatArray.fromElements(1000, 1000, 0, (float) Math.log(3));
        Oracle.execute(new TaskGraph("cnn")
                .libraryTask("conv", CuDnn::cudnnConv2d, image, filters, features, 1, 1, 3, 3, 2, 2, 2, 1, 2)
                .libraryTask("relu", CuDnn::cudnnRelu, features, features, 7)
                .libraryTask("pool", CuDnn::cudnnMaxPool2d, image, pooled, 1, 1, 3, 3, 2, 1)
                .libraryTask("softmax", CuDnn::cudnnSoftmax, shares, shares, 2, 2)
                .transferToHost(EVERY_EXECUTION, features, pooled, shares));
        assertArrayEquals(new float[] {10, 30, 70, 95, 0, 0, 0, -6}, features.toHeapArray(), 1e-6f);
        assertArrayEquals(new float[] {5, 6, 8, 9}, pooled.toHeapArray());
        assertArrayEquals(new float[] {0.5f, 0.5f, 0.25f, 0.75f}, shares.toHeapArray(), 1e-6f);
    }

    @Test
    void aCausalQuerySeesNoLaterKey() {
        HalfFloatArray q = halves(1, 2, 0, 0);
        HalfFloatArray k = halves(0, 1, 9, 0, 0, 0);
        HalfFloatArray v = halves(8, 4, 100, 1, 2, 100);
        HalfFloatArray o = new HalfFloatArray(4);
        float scale = (float) Math.log(3) / 2;
        Oracle.execute(new TaskGraph("attention")
                .libraryTask("t", CuDnn::sdpaForward, q, k, v, o, 1, 2, 2, 3, 1, scale, true)
                .transferToHost(EVERY_EXECUTION, o));
        assertHalves(o, 8, 5, 1, 1.5);
    }

    @Test
    void sparseRowsMayBeEmpty() {
        IntArray offsets = IntArray.fromElements(0, 2, 2, 3);
        IntArray columns = IntArray.fromElements(0, 1, 1);
        FloatArray values = FloatArray.fromElements(1, 2, 3);
        FloatArray dense = FloatArray.fromElements(1, 10, 100, 1000);
        FloatArray y = FloatArray.fromElements(7, 7, 7);
        FloatArray c = new FloatArray(6);
        Oracle.execute(new TaskGraph("sparse")
                .libraryTask("vector", Cusparse::cusparseSpMV, 3, 2, 3, offsets, columns, values, dense, y)
                .libraryTask("matrix", Cusparse::cusparseSpMM, 3, 2, 2, 3, offsets, columns, values, dense, c)
                .transferToHost(EVERY_EXECUTION, y, c));
        assertArrayEquals(new float[] {21, 0, 30}, y.toHeapArray());
        assertArrayEquals(new float[] {201, 2010, 0, 0, 300, 3000}, c.toHeapArray());
    }

    @Test
    void aSparseIndexOutOfRangeThrows() {
        FloatArray one = FloatArray.fromElements(1);
        FloatArray y = FloatArray.fromElements(7);
        var graph = new TaskGraph("sparse")
                .libraryTask(
                        "t",
                        Cusparse::cusparseSpMV,
                        1,
                        1,
                        1,
                        IntArray.fromElements(0, 1),
                        IntArray.fromElements(1 << 30),
                        one,
                        one,
                        y)
                .transferToHost(EVERY_EXECUTION, y);
        assertThrows(IndexOutOfBoundsException.class, () -> Oracle.execute(graph));
        assertEquals(7, y.get(0));
    }

    @Test
    void replacedArraysReachTheLibrary() throws TornadoExecutionPlanException {
        FloatArray a = FloatArray.fromElements(1, 2);
        FloatArray c = new FloatArray(1);
        var graph = new TaskGraph("dot")
                .libraryTask("t", Cutlass::cutlassSgemm, 1, 1, 2, 1f, a, a, 0f, c)
                .transferToHost(EVERY_EXECUTION, c);
        try (var plan = new TornadoExecutionPlan(graph.snapshot())) {
            plan.execute(Bindings.of(a, FloatArray.fromElements(3, 4)));
            assertEquals(25, c.get(0));
            assertThrows(IndexOutOfBoundsException.class, () -> plan.execute(Bindings.of(a, new FloatArray(1))));
            plan.execute();
            assertEquals(5, c.get(0));
            plan.withDevice(Updraft.jvmDevice()).execute(Bindings.of(a, FloatArray.fromElements(5, 12)));
            assertEquals(169, c.get(0));
        }
    }

    private static void assertRejected(String message, Executable factory) {
        assertEquals(
                message, assertThrows(IllegalArgumentException.class, factory).getMessage());
    }

    @Test
    void aFactoryRejectsArraysThatALibraryWouldOverrun() {
        FloatArray four = new FloatArray(4);
        FloatArray nine = new FloatArray(9);
        assertRejected(
                "c has 4 elements, but needs 5",
                () -> CuBlas.cublasSgemm(N, N, 2, 2, 2, 1, nine, 2, nine, 2, 0, four, 3));
        assertRejected(
                "x has 9 elements, but needs 10", () -> CuBlas.cublasSgemv(N, 2, 2, 1, nine, 2, nine, -9, 0, four, 1));
        assertRejected("output has 4 elements, but needs 10", () -> CuFft.cufftForwardR2C(nine, four, 9, 1));
        assertRejected("output has 4 elements, but needs 9", () -> CuDnn.cudnnMaxPool2d(nine, four, 1, 1, 3, 3, 1, 1));
        assertRejected(
                "input has 9 elements, but needs 4294967296", () -> CuDnn.cudnnSoftmax(nine, nine, 1 << 16, 1 << 16));
        assertRejected(
                "The output must be another array than the inputs",
                () -> Cutlass.cutlassSgemm(2, 2, 2, 1, four, nine, 0, four));
    }

    @Test
    @EnabledOnOs(OS.LINUX)
    void tornadosLibrariesCountAsLoaded() {
        Oracle.assumeCompiled();
        assertDoesNotThrow(() -> System.loadLibrary("tornado-cudnn"));
    }
}
