package uk.ac.manchester.tornado.cublas.enums;

/** The precision in which NVIDIA's library may multiply floats. */
public enum CuBlasMathMode {
    /** That of a float. */
    CUBLAS_DEFAULT_MATH,
    /** The same. */
    CUBLAS_PEDANTIC_MATH,
    /** Operands may be rounded to 11 bits, so that tensor cores can multiply them. */
    CUBLAS_TF32_TENSOR_OP_MATH
}
