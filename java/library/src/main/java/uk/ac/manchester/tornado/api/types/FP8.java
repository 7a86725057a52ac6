package uk.ac.manchester.tornado.api.types;

/**
 * Converts between {@code float} and the two 8-bit formats E4M3 and E5M2, held in a {@code byte}. Ties round away from
 * zero, and {@code -0.0f} becomes {@code +0}.
 */
public final class FP8 {
    /** The largest E4M3 value. The format has no infinity, so larger values become this. */
    public static final float E4M3_MAX = 448.0f;

    /** The largest finite E5M2 value. */
    public static final float E5M2_MAX = 57344.0f;

    private static final int SIGN = 0x80;
    private static final byte NAN = 0x7F;
    private static final int E4M3_LARGEST = 0x7E;
    private static final int E5M2_INFINITY = 0x7C;

    private FP8() {}

    /** Returns the value of an E4M3 bit pattern, which is exact. */
    public static float e4m3ToFloat(byte bits) {
        int code = bits & (SIGN - 1);
        if (code == NAN) {
            return Float.NaN;
        }
        float magnitude = SmallFloats.decode(code, 3, 7);
        return bits < 0 ? -magnitude : magnitude;
    }

    /** Returns the value of an E5M2 bit pattern, which is exact. */
    public static float e5m2ToFloat(byte bits) {
        // E5M2 is the upper half of binary16.
        return Float.float16ToFloat((short) (bits << Byte.SIZE));
    }

    /** Returns the nearest E4M3 bit pattern. */
    public static byte e4m3FromFloat(float value) {
        return encode(value, 3, 7, E4M3_LARGEST);
    }

    /** Returns the nearest E5M2 bit pattern. Magnitudes from 61440 become infinite. */
    public static byte e5m2FromFloat(float value) {
        return encode(value, 2, 15, E5M2_INFINITY);
    }

    private static byte encode(float value, int fractionBits, int bias, int overflow) {
        if (Float.isNaN(value)) {
            return NAN;
        }
        return (byte) ((value < 0 ? SIGN : 0) | Math.min(SmallFloats.encode(value, fractionBits, bias), overflow));
    }
}
