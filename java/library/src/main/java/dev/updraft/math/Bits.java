package dev.updraft.math;

/** Operations on the representation of floats and doubles. */
final class Bits {
    /**
     * Adding this to a float below 2^22 in magnitude rounds it to an integer, and leaves that integer in the low bits
     * of the sum. GPUs add several times faster than they round or convert.
     */
    static final float FLOAT_ROUNDER = 0x1.8p23f;

    /** Like {@link #FLOAT_ROUNDER}, for a double below 2^51. */
    static final double DOUBLE_ROUNDER = 0x1.8p52;

    private Bits() {}

    /** Sign, exponent and the first 20 bits of the fraction. */
    static int highWord(double x) {
        return (int) (Double.doubleToRawLongBits(x) >> 32);
    }

    static int lowWord(double x) {
        return (int) Double.doubleToRawLongBits(x);
    }

    /** Whether {@code x} is NaN or at least {@code limit} in magnitude. The limit's low word must be zero. */
    static boolean reaches(double x, double limit) {
        return (highWord(x) & Integer.MAX_VALUE) >= highWord(limit);
    }

    /** Negates {@code x} if {@code sign} is negative. */
    static float flipSign(float x, int sign) {
        return Float.intBitsToFloat(Float.floatToRawIntBits(x) ^ (sign & Integer.MIN_VALUE));
    }

    /** Negates {@code x} if {@code sign} is negative. */
    static double flipSign(double x, int sign) {
        return Double.longBitsToDouble(Double.doubleToRawLongBits(x) ^ ((long) (sign & Integer.MIN_VALUE) << 32));
    }

    /** 2 to the power {@code n}, for {@code n} from -126 to 127. */
    static float floatPowerOfTwo(int n) {
        return Float.intBitsToFloat((n + Float.MAX_EXPONENT) << 23);
    }

    /** 2 to the power {@code n}, for {@code n} from -1022 to 1023. */
    static double doublePowerOfTwo(int n) {
        return Double.longBitsToDouble((long) ((n + Double.MAX_EXPONENT) << 20) << 32);
    }

    /** {@code x} times 2 to the power {@code n}, for {@code n} from -252 to 254. */
    static float scale(float x, int n) {
        return x * floatPowerOfTwo(n >> 1) * floatPowerOfTwo(n - (n >> 1));
    }

    /** {@code x} times 2 to the power {@code n}, for {@code n} from -2044 to 2046. */
    static double scale(double x, int n) {
        return x * doublePowerOfTwo(n >> 1) * doublePowerOfTwo(n - (n >> 1));
    }

    /** The {@code n} that puts a positive, finite {@code x / 2^n} between {@code least} and twice that. */
    static int exponent(float x, float least) {
        int above = Float.floatToRawIntBits(normal(x)) - Float.floatToRawIntBits(least);
        return (above >> 23) - (x < Float.MIN_NORMAL ? 23 : 0);
    }

    /** The {@code n} that puts a positive, finite {@code x / 2^n} between {@code least} and twice that. */
    static int exponent(double x, double least) {
        return ((highWord(normal(x)) - highWord(least)) >> 20) - (x < Double.MIN_NORMAL ? 52 : 0);
    }

    /** {@code x / 2^exponent(x, least)}. */
    static float significand(float x, float least) {
        int bits = Float.floatToRawIntBits(normal(x));
        return Float.intBitsToFloat(bits - ((bits - Float.floatToRawIntBits(least)) & 0xff800000));
    }

    /** {@code x / 2^exponent(x, least)}. */
    static double significand(double x, double least) {
        int excess = (highWord(normal(x)) - highWord(least)) & 0xfff00000;
        return Double.longBitsToDouble(Double.doubleToRawLongBits(normal(x)) - ((long) excess << 32));
    }

    private static float normal(float x) {
        return x < Float.MIN_NORMAL ? x * 0x1p23f : x;
    }

    private static double normal(double x) {
        return x < Double.MIN_NORMAL ? x * 0x1p52 : x;
    }
}
