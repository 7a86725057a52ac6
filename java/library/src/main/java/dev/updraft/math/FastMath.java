package dev.updraft.math;

/**
 * What kernels run in place of {@code TornadoMath}'s float functions of the same name when fast math is on. The
 * accuracy is the device's: see {@link Approximate}.
 */
public final class FastMath {
    private FastMath() {}

    /** About the sine. */
    public static float sin(float x) {
        return Approximate.sin(x);
    }

    /** About the cosine. */
    public static float cos(float x) {
        return Approximate.cos(x);
    }

    /** About the tangent. */
    public static float tan(float x) {
        return Approximate.sin(x) * Approximate.reciprocal(Approximate.cos(x));
    }

    /** About the exponential. */
    public static float exp(float x) {
        return Approximate.exp2(x * FloatExp.LOG2_E);
    }

    /** About the hyperbolic tangent, with a small absolute error. */
    public static float tanh(float x) {
        return Math.fma(-2f, Approximate.reciprocal(exp(2 * x) + 1), 1f);
    }

    /** About the natural logarithm. */
    public static float log(float x) {
        return Approximate.log2(x) * FloatExp.LN_2;
    }

    /** About the logarithm to base 2. */
    public static float log2(float x) {
        return Approximate.log2(x);
    }

    /** About {@code x} to the power {@code y}, with the signs and special cases of {@link Math#pow}. */
    public static float pow(float x, float y) {
        return y == 2 ? x * x : FloatLog.signedPower(x, y, Approximate.exp2(y * Approximate.log2(Math.abs(x))));
    }
}
