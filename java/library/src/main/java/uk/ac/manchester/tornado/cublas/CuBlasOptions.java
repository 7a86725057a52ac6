package uk.ac.manchester.tornado.cublas;

import java.util.Objects;
import uk.ac.manchester.tornado.cublas.enums.CuBlasMathMode;

/** Tuning for a product of matrices, to be passed to its descriptor's {@code withTuning}. */
public final class CuBlasOptions {
    private CuBlasMathMode mathMode = CuBlasMathMode.CUBLAS_DEFAULT_MATH;

    /** Creates the default options. */
    public CuBlasOptions() {}

    /** Sets the precision that NVIDIA's library may use, and returns these options. */
    public CuBlasOptions withMathMode(CuBlasMathMode mode) {
        mathMode = Objects.requireNonNull(mode, "mode");
        return this;
    }

    /** Returns these options. A plan always provides the workspace that a product needs. */
    public CuBlasOptions withWorkspace(long bytes) {
        return this;
    }

    boolean allowsTf32() {
        return mathMode == CuBlasMathMode.CUBLAS_TF32_TENSOR_OP_MATH;
    }
}
