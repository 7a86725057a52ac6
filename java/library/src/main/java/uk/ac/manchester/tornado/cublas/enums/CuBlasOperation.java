package uk.ac.manchester.tornado.cublas.enums;

/** How a matrix enters a product. */
public enum CuBlasOperation {
    /** As it is. */
    CUBLAS_OP_N(0),
    /** Transposed. */
    CUBLAS_OP_T(1),
    /** Transposed and conjugated, which for real numbers is the same as transposed. */
    CUBLAS_OP_C(2);

    private final int operation;

    CuBlasOperation(int operation) {
        this.operation = operation;
    }

    /** Returns the number that the factories take. */
    public int operation() {
        return operation;
    }
}
