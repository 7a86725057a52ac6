package dev.updraft.libraries;

import dev.updraft.engine.Routine;
import org.jspecify.annotations.Nullable;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;

/**
 * The general product of BLAS, {@code C = activation(alpha A B + beta C + bias)}, for a batch of matrices. As in BLAS,
 * C does not count if beta is zero, nor do A and B if alpha is.
 *
 * @param count the number of products
 * @param m the rows of A and C
 * @param n the columns of B and C
 * @param k the terms of each sum, which is a float
 * @param alpha the product's factor
 * @param a the left operands
 * @param b the right operands
 * @param beta the factor of what is in C
 * @param c the results
 * @param bias a number for each row, if there is a bias
 * @param activation what is applied last
 */
public record Gemm(
        int count,
        int m,
        int n,
        int k,
        float alpha,
        Operand a,
        Operand b,
        float beta,
        Operand c,
        @Nullable Operand bias,
        Activation activation) {

    /** Throws if the result would overwrite an operand. */
    public Gemm {
        Sizes.requireApart(c.array(), a.array(), b.array(), (bias == null ? a : bias).array());
    }

    /** Computes it. */
    public void run() {
        for (@Parallel int item = 0; item < count; item++) {
            for (@Parallel int j = 0; j < n; j++) {
                for (@Parallel int i = 0; i < m; i++) {
                    float sum = 0;
                    for (int p = 0; p < k; p++) {
                        sum = Math.fma(a.get(item, i, p), b.get(item, p, j), sum);
                    }
                    c.set(item, i, j, finish(sum, item, i, j));
                }
            }
        }
    }

    private float finish(float sum, int item, int i, int j) {
        float product = alpha == 0 ? 0 : alpha * sum;
        float total = beta == 0 ? product : Math.fma(beta, c.get(item, i, j), product);
        return activation.apply(bias == null ? total : total + bias.get(0, i, 0));
    }

    /** Tells whether there is nothing to multiply. Libraries differ in what they then do. */
    public boolean isTrivial() {
        return count == 0 || m == 0 || n == 0 || k == 0 || alpha == 0;
    }

    /** Describes it for cuBLASLt. With {@code allowsTf32}, it may round floats first. */
    public @Nullable Routine routine(boolean allowsTf32) {
        boolean isRelu = activation == Activation.RELU;
        boolean isGelu = activation == Activation.GELU_BY_TANH;
        if (isTrivial()) {
            return null;
        }
        Routine routine = bias == null
                ? Routine.of("gemm", a.array(), b.array(), c.array())
                : Routine.of("gemm", a.array(), b.array(), bias.array(), c.array())
                        .with("bias", true);
        routine = routine.with("count", count).with("m", m).with("n", n).with("k", k);
        routine = routine.with("alpha", alpha).with("beta", beta).with("tf32", allowsTf32);
        routine = routine.with("relu", isRelu).with("gelu", isGelu);
        routine = routine.with("other-activation", activation != Activation.NONE && !isRelu && !isGelu);
        routine = routine.with("tensor-cores", !(a.array() instanceof FloatArray));
        return c.describe(b.describe(a.describe(routine, "a"), "b"), "c");
    }
}
