package uk.ac.manchester.tornado.api.types;

/**
 * Converts between {@code float} and narrower formats, given as their fraction width and exponent bias. Only
 * magnitudes are handled: formats differ in where the sign goes and in how they spell infinity and NaN.
 */
final class SmallFloats {
    private static final int FRACTION_BITS = 23;
    private static final int BIAS = 127;

    private SmallFloats() {}

    /** Returns the code nearest to the magnitude of {@code value}, with ties away from zero and no upper limit. */
    static int encode(float value, int fractionBits, int bias) {
        int bits = Float.floatToRawIntBits(value) & Integer.MAX_VALUE;
        int exponent = (bits >>> FRACTION_BITS) - BIAS + bias;
        int dropped = FRACTION_BITS - fractionBits;
        if (exponent > 0 || bias == BIAS) {
            return shiftRounding(bits - ((BIAS - bias) << FRACTION_BITS), dropped);
        }
        int significand = (bits & ((1 << FRACTION_BITS) - 1)) | (1 << FRACTION_BITS);
        return shiftRounding(significand, Math.min(dropped + 1 - exponent, Integer.SIZE - 1));
    }

    /** Returns the magnitude that a finite code stands for. */
    static float decode(int code, int fractionBits, int bias) {
        if (code >>> fractionBits == 0) {
            return code * Float.intBitsToFloat((BIAS + 1 - bias - fractionBits) << FRACTION_BITS);
        }
        return Float.intBitsToFloat((code << (FRACTION_BITS - fractionBits)) + ((BIAS - bias) << FRACTION_BITS));
    }

    private static int shiftRounding(int bits, int distance) {
        return (bits + (1 << (distance - 1))) >>> distance;
    }
}
