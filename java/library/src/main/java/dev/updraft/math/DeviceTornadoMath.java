package dev.updraft.math;

/**
 * What kernels run in place of {@code TornadoMath}'s float functions of the same name. Each is within 2 ulp of the
 * exact result, has the special cases of {@link Math}, and needs no double arithmetic.
 */
public final class DeviceTornadoMath {
    private DeviceTornadoMath() {}

    /** The sine. */
    public static float sin(float x) {
        return FloatTrig.sin(x);
    }

    /** The cosine. */
    public static float cos(float x) {
        return FloatTrig.cos(x);
    }

    /** The tangent. */
    public static float tan(float x) {
        return FloatTrig.tan(x);
    }

    /** The sine of pi times {@code x}. */
    public static float sinpi(float x) {
        return FloatTrig.sinpi(x);
    }

    /** The cosine of pi times {@code x}. */
    public static float cospi(float x) {
        return FloatTrig.cospi(x);
    }

    /** The arc sine. */
    public static float asin(float x) {
        return FloatArcs.asin(x);
    }

    /** The arc cosine. */
    public static float acos(float x) {
        return FloatArcs.acos(x);
    }

    /** The arc tangent. */
    public static float atan(float x) {
        return FloatArcs.atan(x);
    }

    /** The angle of the point (x, y). */
    public static float atan2(float y, float x) {
        return FloatArcs.atan2(y, x);
    }

    /** Degrees as radians. */
    public static float toRadians(float x) {
        return Math.fma(x, 0x1.1df46ap-6f, x * 0x1.294e9cp-33f);
    }

    /** The exponential. */
    public static float exp(float x) {
        return FloatExp.exp(x);
    }

    /** The hyperbolic tangent. */
    public static float tanh(float x) {
        return FloatExp.tanh(x);
    }

    /** The natural logarithm. */
    public static float log(float x) {
        return FloatLog.log(x);
    }

    /** The logarithm to base 2. */
    public static float log2(float x) {
        return FloatLog.log2(x);
    }

    /** The inverse hyperbolic sine. */
    public static float asinh(float x) {
        return FloatLog.asinh(x);
    }

    /** The inverse hyperbolic cosine. */
    public static float acosh(float x) {
        return FloatLog.acosh(x);
    }

    /** {@code x} to the power {@code y}. */
    public static float pow(float x, float y) {
        return FloatLog.pow(x, y);
    }
}
