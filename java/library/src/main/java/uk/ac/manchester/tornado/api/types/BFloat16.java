package uk.ac.manchester.tornado.api.types;

/** Converts between {@code float} and bfloat16, which is the upper half of a {@code float}, held in a {@code short}. */
public final class BFloat16 {
    /** The largest finite value. */
    public static final float BF16_MAX = 0x1.FEp127f;

    private static final short NAN = 0x7FC0;

    private BFloat16() {}

    /** Returns the value of a bit pattern, which is exact. */
    public static float bf16ToFloat(short bits) {
        return Float.intBitsToFloat(bits << Short.SIZE);
    }

    /** Returns the nearest bit pattern. Ties round away from zero, and {@code -0.0f} becomes {@code +0}. */
    public static short bf16FromFloat(float value) {
        if (Float.isNaN(value)) {
            return NAN;
        }
        return (short) ((value < 0 ? 0x8000 : 0) | SmallFloats.encode(value, 7, 127));
    }
}
