<#import "common/types.ftl" as types>
<#assign Floats = {"array": "FloatArray", "get": "#::get", "set": "c::set"}>
<#assign Halves = {"array": "HalfFloatArray", "get": "i -> #.get(i).getFloat32()", "set": "(i, value) -> c.set(i, new HalfFloat(value))"}>
<#assign Brains = {"array": "BFloat16Array", "get": "#::getFloat", "set": "c::setFloat"}>

<#macro product name source out batched doc>
<#assign strides = ["A", "B", "C"]?map(x -> batched?then("stride" + x, "0"))>
<#assign declared = ["A", "B", "C"]?map(x -> batched?then(", long stride" + x, ""))>

    /** ${doc} */
    public static LibraryTaskDescriptor ${name}(int transa, int transb, int m, int n, int k, float alpha,
            ${source.array} a, int lda${declared[0]}, ${source.array} b, int ldb${declared[1]},
            float beta, ${out.array} c, int ldc${declared[2]}<#if batched>, int batchCount</#if>) {
        var gemm = new Gemm(${batched?then("batchCount", "1")}, m, n, k, alpha, beta);
        Layout left = Layout.of(transa, m, k, lda, ${strides[0]});
        Layout right = Layout.of(transb, k, n, ldb, ${strides[1]});
        Layout result = Layout.of(0, m, n, ldc, ${strides[2]});
        return LibraryCall.of(LIBRARY, "${name}", () -> gemm.run(
                new Operand(${source.get?replace("#", "a")}, left),
                new Operand(${source.get?replace("#", "b")}, right),
                new Operand(${out.get?replace("#", "c")}, result),
                ${out.set}));
    }
</#macro>

<@java package="uk.ac.manchester.tornado.cublas" name="CuBlas">
import dev.updraft.plan.LibraryCall;
import ${types.api}.common.LibraryTaskDescriptor;
import ${types.api}.types.HalfFloat;
import ${types.api}.types.arrays.BFloat16Array;
import ${types.api}.types.arrays.FloatArray;
import ${types.api}.types.arrays.HalfFloatArray;
import uk.ac.manchester.tornado.cublas.Gemm.Layout;
import uk.ac.manchester.tornado.cublas.Gemm.Operand;

/** Products for {@code TaskGraph.libraryTask}, with the arguments of cuBLAS. Matrices are stored column after column. */
public final class CuBlas {
    private static final String LIBRARY = "nvidia/cublas";

    private CuBlas() {}

    /** Sets y to alpha op(A) x + beta y, where A has m rows and n columns. */
    public static LibraryTaskDescriptor cublasSgemv(int trans, int m, int n, float alpha, FloatArray a, int lda,
            FloatArray x, int incx, float beta, FloatArray y, int incy) {
        var gemm = new Gemm(1, trans == 0 ? m : n, 1, trans == 0 ? n : m, alpha, beta);
        Layout matrix = Layout.of(trans, gemm.m(), gemm.k(), lda, 0);
        Layout vector = Layout.ofVector(gemm.k(), incx);
        Layout result = Layout.ofVector(gemm.m(), incy);
        return LibraryCall.of(LIBRARY, "cublasSgemv", () -> gemm.run(
                new Operand(a::get, matrix), new Operand(x::get, vector), new Operand(y::get, result), y::set));
    }
<@product "cublasSgemm" Floats Floats false "Sets C, of m by n, to alpha op(A) op(B) + beta C."/>
<@product "cublasSgemmTF32" Floats Floats false "As {@link #cublasSgemm}. It would allow a lower precision, but uses the full one."/>
<@product "cublasSgemmStridedBatched" Floats Floats true "As {@link #cublasSgemm}, for matrices that lie a stride apart."/>
<@product "cublasGemmExFP16" Halves Halves false "As {@link #cublasSgemm}, for halves. The sums are floats."/>
<@product "cublasGemmExFP16FP32" Halves Floats false "As {@link #cublasSgemm}, for A and B of halves."/>
<@product "cublasGemmExBF16" Brains Brains false "As {@link #cublasSgemm}, for bfloat16. The sums are floats."/>
}
</@java>

<@java package="uk.ac.manchester.tornado.cufft" name="CuFft">
import dev.updraft.algorithms.Fft;
import dev.updraft.plan.LibraryCall;
import ${types.api}.annotations.Parallel;
import ${types.api}.common.LibraryTaskDescriptor;
import ${types.api}.types.arrays.DoubleArray;
import ${types.api}.types.arrays.FloatArray;

/** Transforms for {@code TaskGraph.libraryTask}, which run on {@link Fft}. As in cuFFT, an inverse does not divide. */
public final class CuFft {
    private static final String LIBRARY = "nvidia/cufft";

    private CuFft() {}
<#list [["C2C", "FloatArray", "n", "batch"], ["Z2Z", "DoubleArray", "n", "batch"], ["2dC2C", "FloatArray", "nx", "ny"]] as kind>
<#assign A = kind[1], sizes = "int ${kind[2]}, int ${kind[3]}", isPlane = kind[2] == "nx", shape = isPlane?then("nx, ny", "n")>

    /** Transforms ${isPlane?then("a complex image of nx rows", "a batch of complex signals")}. */
    public static LibraryTaskDescriptor cufftForward${kind[0]}(${A} input, ${A} output, ${sizes}) {
        requireLength(input.getSize(), 2L * ${kind[2]} * ${kind[3]});
        return LibraryCall.of(LIBRARY, "cufftForward${kind[0]}", () -> Fft.forward(input, output, ${shape}));
    }

    /** Undoes {@link #cufftForward${kind[0]}}, but for a factor of the number of points. */
    public static LibraryTaskDescriptor cufftInverse${kind[0]}(${A} input, ${A} output, ${sizes}) {
        requireLength(input.getSize(), 2L * ${kind[2]} * ${kind[3]});
        return LibraryCall.of(LIBRARY, "cufftInverse${kind[0]}", () -> {
            Fft.inverse(input, output, ${shape});
            scale(output, ${isPlane?then("nx * ny", "n")});
        });
    }
</#list>

    /** Transforms a batch of real signals into {@code n / 2 + 1} complex numbers each. */
    public static LibraryTaskDescriptor cufftForwardR2C(FloatArray input, FloatArray output, int n, int batch) {
        requireLength(input.getSize(), (long) n * batch);
        return LibraryCall.of(LIBRARY, "cufftForwardR2C", () -> Fft.forwardReal(input, output, n));
    }

    /** Undoes {@link #cufftForwardR2C}, but for a factor of n. */
    public static LibraryTaskDescriptor cufftInverseC2R(FloatArray input, FloatArray output, int n, int batch) {
        requireLength(output.getSize(), (long) n * batch);
        return LibraryCall.of(LIBRARY, "cufftInverseC2R", () -> {
            Fft.inverseReal(input, output, n);
            scale(output, n);
        });
    }

    private static void requireLength(int length, long wanted) {
        if (length != wanted) {
            throw new IllegalArgumentException("The signals have " + length + " elements, but must have " + wanted);
        }
    }
<#list [types.Float, types.Double] as t>

    private static void scale(${t.array} values, int factor) {
        for (@Parallel int i = 0; i < values.getSize(); i++) {
            values.set(i, values.get(i) * (${t.raw}) factor);
        }
    }
</#list>
}
</@java>
