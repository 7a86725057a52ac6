package uk.ac.manchester.tornado.api.tile;

/** The type of a tile's elements. Arithmetic on the narrow ones is done in {@code float}, and each result is rounded. */
public enum DType {
    /** IEEE binary16. */
    F16,
    /** The upper half of a {@code float}. */
    BF16,
    /** {@code float}. */
    F32,
    /** {@code double}. */
    F64,
    /** A {@code float} with ten fraction bits. No array holds it, so it comes from a cast. */
    TF32,
    /** Eight bits, of which four are the exponent. */
    FP8_E4M3,
    /** Eight bits, of which five are the exponent. */
    FP8_E5M2,
    /** {@code byte}. */
    S8,
    /** {@code int}. */
    S32,
    /** The outcome of a comparison. */
    PRED;

    boolean isInteger() {
        return this == S8 || this == S32 || this == PRED;
    }

    boolean isFp8() {
        return this == FP8_E4M3 || this == FP8_E5M2;
    }

    int bytes() {
        if (this == F64) {
            return Double.BYTES;
        }
        return this == F16 || this == BF16 ? Short.BYTES : isFp8() || this == S8 || this == PRED ? 1 : Float.BYTES;
    }

    /** Returns the type in which a sum of many elements is kept. */
    DType widened() {
        return this == F64 || this == PRED ? this : isInteger() ? S32 : F32;
    }
}
