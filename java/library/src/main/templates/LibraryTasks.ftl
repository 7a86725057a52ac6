<#import "common/types.ftl" as types>
<#assign Floats = "FloatArray", Halves = "HalfFloatArray", Brains = "BFloat16Array">

<#macro productImports arrays>
import dev.updraft.libraries.Activation;
import dev.updraft.libraries.Gemm;
import dev.updraft.libraries.Operand;
import dev.updraft.libraries.Operand.Shape;
import dev.updraft.plan.LibraryCall;
import ${types.api}.common.LibraryTaskDescriptor;
<#list arrays as array>
import ${types.api}.types.arrays.${array};
</#list>
</#macro>

<#macro opening class library>
    /** The library's name in a descriptor. */
    public static final String LIBRARY_NAME = "nvidia/${library}";

    private ${class}() {}
</#macro>

<#-- A factory with the arguments of cuBLAS. With an activation, it also takes a bias. -->
<#macro product name source out doc batched=false activation="" tf32=false>
<#assign strides = ["A", "B", "C"]?map(x -> batched?then("stride" + x, "0")), count = batched?then("batchCount", "1")>
<#assign declared = ["A", "B", "C"]?map(x -> batched?then(", long stride" + x, ""))>

    /** ${doc} */
    public static LibraryTaskDescriptor ${name}(int transa, int transb, int m, int n, int k, float alpha,
            ${source} a, int lda${declared[0]}, ${source} b, int ldb${declared[1]},
            float beta, ${out} c, int ldc${declared[2]}<#if batched>, int batchCount</#if><#if activation != "">, ${out} bias</#if>) {
        Operand left = Operand.matrices("a", a, transa, new Shape(${count}, m, k), lda, ${strides[0]});
        Operand right = Operand.matrices("b", b, transb, new Shape(${count}, k, n), ldb, ${strides[1]});
        Operand result = Operand.matrices("c", c, 0, new Shape(${count}, m, n), ldc, ${strides[2]});
        var gemm = new Gemm(${count}, m, n, k, alpha, left, right, beta, result,
                <#if activation == "">null, Activation.NONE<#else>Operand.vector("bias", bias, m, 1), Activation.${activation}</#if>);
<#if source == Floats && !tf32>
        return new LibraryCall(gemm::run, tuning -> gemm.routine(tuning instanceof CuBlasOptions options && options.allowsTf32()))
                .withLibrary(LIBRARY_NAME).withFunction("${name}");
<#else>
        return LibraryCall.of(LIBRARY_NAME, "${name}", gemm.routine(${tf32?c}), gemm::run);
</#if>
    }
</#macro>

<@java package="uk.ac.manchester.tornado.cublas" name="CuBlas">
import dev.updraft.engine.Routine;
<@productImports [Brains, Floats, Halves]/>

/** Products for {@code TaskGraph.libraryTask}, with the arguments of cuBLAS. Matrices are stored column after column. */
public final class CuBlas {
<@opening "CuBlas" "cublas"/>

    /** Sets y to alpha op(A) x + beta y, where A has m rows and n columns. */
    public static LibraryTaskDescriptor cublasSgemv(int trans, int m, int n, float alpha, FloatArray a, int lda,
            FloatArray x, int incx, float beta, FloatArray y, int incy) {
        var shape = trans == 0 ? new Shape(1, m, n) : new Shape(1, n, m);
        var gemm = new Gemm(1, shape.rows(), 1, shape.columns(), alpha, Operand.matrices("a", a, trans, shape, lda, 0),
                Operand.vector("x", x, shape.columns(), incx), beta, Operand.vector("y", y, shape.rows(), incy), null, Activation.NONE);
        Routine routine = Routine.of("gemv", a, x, y).with("transposed", trans != 0).with("m", m).with("n", n).with("lda", lda)
                .with("incx", incx).with("incy", incy).with("alpha", alpha).with("beta", beta);
        return LibraryCall.of(LIBRARY_NAME, "cublasSgemv", gemm.isTrivial() ? null : routine, gemm::run);
    }
<@product "cublasSgemm" Floats Floats "Sets C, of m by n, to alpha op(A) op(B) + beta C."/>
<@product name="cublasSgemmTF32" source=Floats out=Floats tf32=true doc="As {@link #cublasSgemm}, but A and B may be rounded to 11 bits."/>
<@product "cublasSgemmStridedBatched" Floats Floats "As {@link #cublasSgemm}, for matrices that lie a stride apart." true/>
<@product "cublasGemmExFP16" Halves Halves "As {@link #cublasSgemm}, for halves. The sums are floats."/>
<@product "cublasGemmExFP16FP32" Halves Floats "As {@link #cublasSgemm}, for A and B of halves."/>
<@product "cublasGemmExBF16" Brains Brains "As {@link #cublasSgemm}, for bfloat16. The sums are floats."/>
}
</@java>

<@java package="uk.ac.manchester.tornado.cublas" name="CuBlasLt">
<@productImports ["ByteArray", Floats, Halves]/>

/** Products as in {@link CuBlas}, some of which also add a bias and apply an activation. The sums are floats. */
public final class CuBlasLt {
<@opening "CuBlasLt" "cublaslt"/>
<@product "ltMatmulFP32" Floats Floats "Sets C, of m by n, to alpha op(A) op(B) + beta C."/>
<@product "ltMatmulFP16" Halves Halves "As {@link #ltMatmulFP32}, for halves."/>
<@product "ltMatmulFP8" "ByteArray" Halves "As {@link #ltMatmulFP16}, for A and B in the format E4M3."/>
<@product "ltMatmulBiasFP16" Halves Halves "As {@link #ltMatmulFP16}, and adds {@code bias[i]} to row i." false "NONE"/>
<@product "ltMatmulGeluBiasFP16" Halves Halves "As {@link #ltMatmulBiasFP16}, and applies the tanh form of GELU." false "GELU_BY_TANH"/>
}
</@java>

<@java package="uk.ac.manchester.tornado.cutlass" name="Cutlass">
<@productImports [Brains, Floats, Halves, "TornadoNativeArray"]/>
import ${types.api}.exceptions.TornadoRuntimeException;
import org.jspecify.annotations.Nullable;

/**
 * Products for {@code TaskGraph.libraryTask} of matrices that are stored row after row. A has m rows of k, B has k rows of
 * n, and the sums are floats. As in TornadoVM, k and n must be multiples of 4 unless the elements are floats.
 */
public final class Cutlass {
<@opening "Cutlass" "cutlass"/>
<#list [["Sgemm", Floats], ["Hgemm", Halves], ["Bgemm", Brains], ["HgemmBatched", Halves]] as kind>
<#assign A = kind[1], batched = kind[0]?ends_with("Batched")>

    /** Sets C to alpha A B + beta C<#if batched>, for matrices that follow each other in their arrays</#if>. */
    public static LibraryTaskDescriptor cutlass${kind[0]}(int m, int n, int k, float alpha, ${A} a, ${A} b, float beta, ${A} c<#if batched>, int batchCount</#if>) {
        return product("cutlass${kind[0]}", new Shape(${batched?then("batchCount", "1")}, m, n), k, alpha, a, b, beta, c, null, Activation.NONE);
    }
</#list>
<#list ["Relu", "Gelu", "Silu", "Sigmoid", "Tanh", "HardSwish"] as activation>

    /** Sets D to ${activation?uncap_first}(A B + bias), where the bias has a number for each column. */
    public static LibraryTaskDescriptor cutlassGemmBias${activation}(int m, int n, int k, ${Halves} a, ${Halves} b, ${Halves} bias, ${Halves} d) {
        return product("cutlassGemmBias${activation}", new Shape(1, m, n), k, 1, a, b, 0, d, Operand.vector("bias", bias, n, 1),
                Activation.${activation?replace("Swish", "_Swish")?upper_case});
    }
</#list>

    /** Rows that are read as columns give the transpose, and the transpose of A B is B' A'. */
    private static LibraryTaskDescriptor product(String function, Shape shape, int k, float alpha, TornadoNativeArray a,
            TornadoNativeArray b, float beta, TornadoNativeArray c, @Nullable Operand bias, Activation activation) {
        int count = shape.count();
        int m = shape.rows();
        int n = shape.columns();
        if (!(a instanceof FloatArray) && (k % 4 != 0 || n % 4 != 0)) {
            throw new TornadoRuntimeException(function + " needs k and n to be multiples of 4, but they are " + k + " and " + n
                    + ". Pad the matrices, or use CuBlas.");
        }
        var gemm = new Gemm(count, n, m, k, alpha, packed("b", b, new Shape(count, n, k)), packed("a", a, new Shape(count, k, m)),
                beta, packed("The result", c, new Shape(count, n, m)), bias, activation);
        return LibraryCall.of(LIBRARY_NAME, function, gemm.routine(false), gemm::run);
    }

    private static Operand packed(String name, TornadoNativeArray array, Shape shape) {
        return Operand.matrices(name, array, 0, shape, Math.max(shape.rows(), 1), (long) shape.rows() * shape.columns());
    }
}
</@java>

<#-- A factory of transforms. `inLength` and `outLength` count the elements of one signal. -->
<#macro transform name t doc inLength outLength isReal=false isPlane=false>
<#assign isInverse = name?starts_with("cufftInverse"), count = isPlane?then("nx", "batch"), shape = isPlane?then("nx, ny", "n")>

    /** ${doc} */
    public static LibraryTaskDescriptor ${name}(${t.array} input, ${t.array} output, <#if isPlane>int nx, int ny<#else>int n, int batch</#if>) {
<#if isReal>
        Sizes.requireApart(output, input);
</#if>
        Routine routine = describe(input, output, ${isPlane?then("nx, ny, 1", "1, n, batch")})
                .with("inverse", ${isInverse?c}).with("real", ${isReal?c}).with("double", ${(t.raw == "double")?c});
        int inLength = length("input", input, ${count}, ${inLength});
        int outLength = length("output", output, ${count}, ${outLength});
<#assign method = "Fft." + isInverse?then("inverse", "forward") + isReal?then("Real", ""), factor = isInverse?then(isPlane?then("nx * ny", "n"), "1")>
        if (input.getSize() == inLength && output.getSize() == outLength) {
            return LibraryCall.of(LIBRARY_NAME, "${name}", routine, () -> {
                ${method}(input, output, ${shape});
<#if isInverse>
                scale(output, ${factor});
</#if>
            });
        }
        return LibraryCall.of(LIBRARY_NAME, "${name}", routine, () -> {
            ${t.raw}[] results = Scratch.${t.raw}s(outLength);
            ${method}(start(input, inLength), results, ${shape});
            scale(results, ${factor}, output);
        });
    }
</#macro>

<@java package="uk.ac.manchester.tornado.cufft" name="CuFft">
import dev.updraft.Scratch;
import dev.updraft.algorithms.Fft;
import dev.updraft.engine.Routine;
import dev.updraft.libraries.Sizes;
import dev.updraft.plan.LibraryCall;
import ${types.api}.annotations.Parallel;
import ${types.api}.common.LibraryTaskDescriptor;
import ${types.api}.types.arrays.DoubleArray;
import ${types.api}.types.arrays.FloatArray;
import ${types.api}.types.arrays.TornadoNativeArray;

/**
 * Transforms for {@code TaskGraph.libraryTask}. They are those of {@link Fft}, except that an inverse does not divide by
 * the number of points, and that an array may be longer than its signals.
 */
public final class CuFft {
<@opening "CuFft" "cufft"/>
<#list [["C2C", types.Float], ["Z2Z", types.Double]] as kind>
<@transform "cufftForward" + kind[0] kind[1] "Transforms a batch of complex signals." "2L * n" "2L * n"/>
<@transform "cufftInverse" + kind[0] kind[1] "Undoes {@link #cufftForward${kind[0]}}, but for a factor of n." "2L * n" "2L * n"/>
</#list>
<@transform "cufftForward2dC2C" types.Float "Transforms a complex image of nx rows." "2L * ny" "2L * ny" false true/>
<@transform "cufftInverse2dC2C" types.Float "Undoes {@link #cufftForward2dC2C}, but for a factor of nx ny." "2L * ny" "2L * ny" false true/>
<@transform "cufftForwardR2C" types.Float "Transforms a batch of real signals into {@code n / 2 + 1} complex numbers each." "n" "2L * (n / 2 + 1)" true/>
<@transform "cufftInverseC2R" types.Float "Undoes {@link #cufftForwardR2C}, but for a factor of n. The input stays as it is." "2L * (n / 2 + 1)" "n" true/>

    private static Routine describe(TornadoNativeArray input, TornadoNativeArray output, int rows, int length, int batch) {
        Sizes.requireAtLeast("The transform's size", Math.min(rows, length), 1);
        Sizes.requireAtLeast("batch", batch, 1);
        return Routine.of("fft", input, output).with("rows", rows).with("length", length).with("batch", batch);
    }

    private static int length(String name, TornadoNativeArray array, int signals, long each) {
        Sizes.requireRoom(name, array, signals, each);
        return (int) (signals * each);
    }
<#list [types.Float, types.Double] as t>

    private static ${t.raw}[] start(${t.array} values, int length) {
        ${t.raw}[] copy = Scratch.${t.raw}s(length);
        for (@Parallel int i = 0; i < length; i++) {
            copy[i] = values.get(i);
        }
        return copy;
    }

    private static void scale(${t.raw}[] values, int factor, ${t.array} output) {
        for (@Parallel int i = 0; i < values.length; i++) {
            output.set(i, values[i] * (${t.raw}) factor);
        }
    }

    private static void scale(${t.array} values, int factor) {
        for (@Parallel int i = 0; i < values.getSize(); i++) {
            values.set(i, values.get(i) * (${t.raw}) factor);
        }
    }
</#list>
}
</@java>
