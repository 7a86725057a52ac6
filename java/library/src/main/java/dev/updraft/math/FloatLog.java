package dev.updraft.math;

/** Logarithms, powers and inverse hyperbolic functions of floats, from log(2^e m) = e ln 2 + log m with m near 1. */
final class FloatLog {
    /** Significands are taken from here, the root of 1/2, to twice this. */
    private static final float LEAST = 0x1.6a09e6p-1f;

    /** From here on, the 1 under the root of an inverse hyperbolic function is lost in rounding. */
    private static final float LARGE = 0x1p13f;

    private FloatLog() {}

    static float log(float x) {
        float f = Bits.significand(x, LEAST) - 1;
        return orSpecial(x, Math.fma(Bits.exponent(x, LEAST), FloatExp.LN_2, Math.fma(f * series(f), f, f)));
    }

    static float log2(float x) {
        float f = Bits.significand(x, LEAST) - 1;
        float fraction = Math.fma(f, FloatExp.LOG2_E, f * f * series(f) * FloatExp.LOG2_E);
        return orSpecial(x, fraction + Bits.exponent(x, LEAST));
    }

    static float asinh(float x) {
        float a = Math.abs(x);
        return a < 0x1p-12f ? x : Math.copySign(logOfRootSum(a, 1), x);
    }

    static float acosh(float x) {
        return x > 1 ? logOfRootSum(x, -1) : x == 1 ? 0 : Float.NaN;
    }

    static float pow(float x, float y) {
        if (y == 2) {
            return x * x;
        }
        float a = Math.abs(x);
        FloatPair exponent = preciseLog(a).times(y);
        boolean inRange = isPositiveFinite(a) && Math.abs(exponent.high()) < FloatExp.LIMIT;
        float direction = (a - 1) * y;
        float extreme = Float.isNaN(direction) ? direction : (a > 1) == (y > 0) ? Float.POSITIVE_INFINITY : 0;
        return signedPower(x, y, inRange ? FloatExp.exp(exponent) : extreme);
    }

    /** {@code x} to the power {@code y}, given that power of the magnitude of {@code x}. */
    static float signedPower(float x, float y, float magnitude) {
        boolean whole = (float) Math.rint(y) == y;
        boolean odd = whole && (float) Math.rint(0.5f * y) != 0.5f * y;
        float signed = odd ? Math.copySign(magnitude, x) : magnitude;
        return y == 0 ? 1 : !whole && isPositiveFinite(-x) ? Float.NaN : signed;
    }

    /** log(a + sqrt(a^2 + one)). */
    private static float logOfRootSum(float a, float one) {
        FloatPair square = FloatPair.product(a, a).plus(one).normalised();
        float root = (float) Math.sqrt(square.high());
        float rootLow = (Math.fma(-root, root, square.high()) + square.low()) / (2 * root);
        FloatPair sum = new FloatPair(root, rootLow).plus(a);

        boolean large = a >= LARGE;
        float argument = large ? a : sum.high();
        float f = Bits.significand(argument, LEAST) - 1;
        float fraction = f + Math.fma(f * f, series(f), large ? 0 : sum.low() / sum.high());
        return orSpecial(a, Math.fma(Bits.exponent(argument, LEAST) + (large ? 1 : 0), FloatExp.LN_2, fraction));
    }

    /** The logarithm to about 34 bits, by the method of {@link DoubleLog}. */
    private static FloatPair preciseLog(float x) {
        float m = Bits.significand(x, LEAST);
        FloatPair s = new FloatPair(m - 1, 0).dividedBy(FloatPair.orderedSum(1, m));
        FloatPair z = s.times(s);
        FloatPair third = new FloatPair(1f / 3, -0x1.555556p-27f);
        FloatPair atanh = third.plus(z.rounded() * atanhSeries(z.high()))
                .times(z)
                .times(s)
                .plus(s);
        return new FloatPair(FloatExp.LN_2, FloatExp.LN_2_LOW)
                .times(Bits.exponent(x, LEAST))
                .plus(new FloatPair(2 * atanh.high(), 2 * atanh.low()))
                .normalised();
    }

    private static float orSpecial(float x, float log) {
        float special = x == 0 ? Float.NEGATIVE_INFINITY : x < 0 ? Float.NaN : x;
        return isPositiveFinite(x) ? log : special;
    }

    private static boolean isPositiveFinite(float x) {
        return Float.floatToRawIntBits(x) + Integer.MAX_VALUE
                < Float.floatToRawIntBits(Float.POSITIVE_INFINITY) + Integer.MAX_VALUE;
    }

    /** (log(1 + f) - f) / f^2, for 1 + f between the roots of 1/2 and 2. */
    private static float series(float f) {
        float p = Math.fma(-0x1.38139cp-4f, f, 0x1.08753ep-3f);
        p = Math.fma(p, f, -0x1.0f5222p-3f);
        p = Math.fma(p, f, 0x1.226c8p-3f);
        p = Math.fma(p, f, -0x1.5423e6p-3f);
        p = Math.fma(p, f, 0x1.99a41cp-3f);
        p = Math.fma(p, f, -0x1.000438p-2f);
        p = Math.fma(p, f, 0x1.55555p-2f);
        return Math.fma(p, f, -0x1.fffff8p-2f);
    }

    /** (atanh s - s - s^3 / 3) / s^5 at z = s^2, for s within 0.1716. */
    private static float atanhSeries(float z) {
        float p = Math.fma(0x1.dfa252p-4f, z, 0x1.24527cp-3f);
        return Math.fma(p, z, 0x1.999ap-3f);
    }
}
