package dev.updraft.math;

/**
 * Exact floating-point remainders, with the same bits on the JVM and on every device.
 *
 * <p>A quotient that fits the significand takes one division and one fused multiply-add. A larger one is removed 21
 * bits at a time for floats, and 50 for doubles.
 */
public final class Remainders {
    /**
     * The result of {@link #remquo(float, float)}.
     *
     * @param remainder what {@link Math#IEEEremainder} returns
     * @param quotient the low 8 bits of the rounded quotient's magnitude, with its sign; 0 if the remainder is NaN
     */
    public record OfFloat(float remainder, int quotient) {}

    /**
     * The result of {@link #remquo(double, double)}.
     *
     * @param remainder what {@link Math#IEEEremainder} returns
     * @param quotient the low 8 bits of the rounded quotient's magnitude, with its sign; 0 if the remainder is NaN
     */
    public record OfDouble(double remainder, int quotient) {}

    private static final int QUOTIENT_MODULUS = 256;

    /** Quotients below this are rounded to integers by adding it. */
    private static final float FLOAT_NEAR = 0x1p23f;

    private static final double DOUBLE_NEAR = 0x1p52;

    /** The bits that one step removes: as many as keep its quotient in the range of the rounding constant. */
    private static final int FLOAT_STEP = 21;

    private static final int DOUBLE_STEP = 50;

    private Remainders() {}

    /** The IEEE 754 remainder of {@code x} by {@code y} and the low bits of the quotient, like C's {@code remquo}. */
    public static OfFloat remquo(float x, float y) {
        float divisor = Math.abs(y);
        float dividend = Math.abs(x);
        if (!isNear(dividend, divisor)) {
            dividend = farRemainder(dividend, divisor * QUOTIENT_MODULUS);
        }
        // The rounded division may be one off at a tie, so the exact rest decides.
        float rounded = dividend / divisor + FLOAT_NEAR;
        float rest = nearRest(dividend, divisor, rounded);
        int quotient = Float.floatToRawIntBits(rounded);
        float twice = 2 * Math.abs(rest);
        boolean beyond = (quotient & 1) == 0 ? twice > divisor : twice >= divisor;
        float remainder = beyond ? rest - Math.copySign(divisor, rest) : rest;
        int magnitude = (quotient + (beyond ? (rest < 0 ? -1 : 1) : 0)) & (QUOTIENT_MODULUS - 1);
        int signed = (Float.floatToRawIntBits(x) ^ Float.floatToRawIntBits(y)) < 0 ? -magnitude : magnitude;
        return new OfFloat(Bits.flipSign(remainder, Float.floatToRawIntBits(x)), Float.isNaN(remainder) ? 0 : signed);
    }

    /** The IEEE 754 remainder of {@code x} by {@code y} and the low bits of the quotient, like C's {@code remquo}. */
    public static OfDouble remquo(double x, double y) {
        double divisor = Math.abs(y);
        double dividend = Math.abs(x);
        if (!isNear(dividend, divisor)) {
            dividend = farRemainder(dividend, divisor * QUOTIENT_MODULUS);
        }
        // The rounded division may be one off at a tie, so the exact rest decides.
        double rounded = dividend / divisor + DOUBLE_NEAR;
        double rest = nearRest(dividend, divisor, rounded);
        int quotient = Bits.lowWord(rounded);
        double twice = 2 * Math.abs(rest);
        boolean beyond = (quotient & 1) == 0 ? twice > divisor : twice >= divisor;
        double remainder = beyond ? rest - Math.copySign(divisor, rest) : rest;
        int magnitude = (quotient + (beyond ? (rest < 0 ? -1 : 1) : 0)) & (QUOTIENT_MODULUS - 1);
        int signed = (Bits.highWord(x) ^ Bits.highWord(y)) < 0 ? -magnitude : magnitude;
        return new OfDouble(Bits.flipSign(remainder, Bits.highWord(x)), Double.isNaN(remainder) ? 0 : signed);
    }

    /** {@code x % y}. */
    static float truncated(float x, float y) {
        float divisor = Math.abs(y);
        float dividend = Math.abs(x);
        if (!isNear(dividend, divisor)) {
            return Math.copySign(farRemainder(dividend, divisor), x);
        }
        float rest = nearRest(dividend, divisor, dividend / divisor + FLOAT_NEAR);
        return Math.copySign(rest < 0 ? rest + divisor : rest, x);
    }

    /** {@code x % y}. */
    static double truncated(double x, double y) {
        double divisor = Math.abs(y);
        double dividend = Math.abs(x);
        if (!isNear(dividend, divisor)) {
            return Math.copySign(farRemainder(dividend, divisor), x);
        }
        double rest = nearRest(dividend, divisor, dividend / divisor + DOUBLE_NEAR);
        return Math.copySign(rest < 0 ? rest + divisor : rest, x);
    }

    /** False for a large quotient, and wherever the remainder is NaN. */
    private static boolean isNear(float dividend, float divisor) {
        return dividend < divisor * FLOAT_NEAR;
    }

    /** False for a large quotient, and wherever the remainder is NaN. */
    private static boolean isNear(double dividend, double divisor) {
        return dividend < divisor * DOUBLE_NEAR;
    }

    /** Exact, given the quotient plus {@link #FLOAT_NEAR}. An infinite divisor has the quotient 0. */
    private static float nearRest(float dividend, float divisor, float rounded) {
        return Math.fma(FLOAT_NEAR - rounded, Math.min(divisor, Float.MAX_VALUE), dividend);
    }

    /** Exact, given the quotient plus {@link #DOUBLE_NEAR}. An infinite divisor has the quotient 0. */
    private static double nearRest(double dividend, double divisor, double rounded) {
        return Math.fma(DOUBLE_NEAR - rounded, Math.min(divisor, Double.MAX_VALUE), dividend);
    }

    /** {@code dividend % divisor}, for magnitudes of which the dividend is far the larger. */
    private static float farRemainder(float dividend, float divisor) {
        if (!(dividend <= Float.MAX_VALUE && divisor > 0)) {
            return Float.NaN;
        }
        int exponent = Bits.exponent(divisor, 1);
        float modulus = Bits.significand(divisor, 1);
        float inverse = 1 / modulus;
        float rest = Bits.significand(dividend, 1);
        int gap = Bits.exponent(dividend, 1) - exponent;
        for (; gap > FLOAT_STEP; gap -= FLOAT_STEP) {
            rest = step(rest * Bits.floatPowerOfTwo(FLOAT_STEP), modulus, inverse);
        }
        rest = step(rest * Bits.floatPowerOfTwo(gap), modulus, inverse);
        return Bits.scale(rest < 0 ? rest + modulus : rest, exponent);
    }

    /** {@code dividend % divisor}, for magnitudes of which the dividend is far the larger. */
    private static double farRemainder(double dividend, double divisor) {
        if (!(dividend <= Double.MAX_VALUE && divisor > 0)) {
            return Double.NaN;
        }
        int exponent = Bits.exponent(divisor, 1);
        double modulus = Bits.significand(divisor, 1);
        double inverse = 1 / modulus;
        double rest = Bits.significand(dividend, 1);
        int gap = Bits.exponent(dividend, 1) - exponent;
        for (; gap > DOUBLE_STEP; gap -= DOUBLE_STEP) {
            rest = step(rest * Bits.doublePowerOfTwo(DOUBLE_STEP), modulus, inverse);
        }
        rest = step(rest * Bits.doublePowerOfTwo(gap), modulus, inverse);
        return Bits.scale(rest < 0 ? rest + modulus : rest, exponent);
    }

    /** Subtracts a nearby multiple of the modulus, exactly, leaving less than the modulus in magnitude. */
    private static float step(float value, float modulus, float inverse) {
        return Math.fma(Bits.FLOAT_ROUNDER - Math.fma(value, inverse, Bits.FLOAT_ROUNDER), modulus, value);
    }

    /** Subtracts a nearby multiple of the modulus, exactly, leaving less than the modulus in magnitude. */
    private static double step(double value, double modulus, double inverse) {
        return Math.fma(Bits.DOUBLE_ROUNDER - Math.fma(value, inverse, Bits.DOUBLE_ROUNDER), modulus, value);
    }
}
