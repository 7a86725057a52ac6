package dev.updraft.math;

/** The exponential and hyperbolic tangent of floats, by the method of {@link DoubleExp}. */
final class FloatExp {
    static final float LN_2 = 0x1.62e43p-1f;
    static final float LN_2_LOW = -0x1.05c61p-29f;
    static final float LOG2_E = 0x1.715476p0f;

    /** Beyond this, the exponential is zero or infinite. */
    static final float LIMIT = 105;

    /** Leaves k plus two exponent biases in the low bits of a sum, ready for {@link #scale}. */
    private static final float BIASED_ROUNDER = Bits.FLOAT_ROUNDER + 2 * Float.MAX_EXPONENT;

    private FloatExp() {}

    static float exp(float x) {
        float bounded = Math.max(Math.min(x, LIMIT), -LIMIT);
        float rounded = Math.fma(bounded, LOG2_E, BIASED_ROUNDER);
        float k = rounded - BIASED_ROUNDER;
        float r = Math.fma(k, -LN_2_LOW, Math.fma(k, -LN_2, bounded));
        return scale(Math.fma(Math.fma(series(r), r, 1), r, 1), rounded);
    }

    /** The exponential of a pair within {@link #LIMIT}, with an error that leaves room for the pair's own. */
    static float exp(FloatPair x) {
        float rounded = Math.fma(x.high(), LOG2_E, BIASED_ROUNDER);
        float k = rounded - BIASED_ROUNDER;
        float exact = Math.fma(k, -LN_2, x.high());
        float low = Math.fma(k, -LN_2_LOW, x.low());
        float r = exact + low;
        FloatPair linear = FloatPair.orderedSum(1, exact);
        return scale(linear.high() + Math.fma(r * r, series(r), linear.low() + low), rounded);
    }

    static float tanh(float x) {
        float a = Math.abs(x);
        float z = a * a;
        float small = Math.fma(a * z, tanhSeries(z), a);
        // The bound keeps the division off its slow path; the result is 1 from there on.
        float large = Math.fma(-2, 1 / (exp(2 * Math.min(a, 10)) + 1), 1);
        return Math.copySign(a < 0.625f ? small : large, x);
    }

    /** Multiplies by 2^k in two halves, since 2^k itself may be no normal float. */
    private static float scale(float x, float rounded) {
        int biased = Float.floatToRawIntBits(rounded);
        int half = (biased << 22) & 0x7f800000;
        return x * Float.intBitsToFloat(half) * Float.intBitsToFloat((biased << 23) - half);
    }

    /** (exp r - 1 - r) / r^2, for r within half of ln 2. */
    private static float series(float r) {
        float p = Math.fma(0x1.6a50ecp-10f, r, 0x1.12397ap-7f);
        p = Math.fma(p, r, 0x1.5558acp-5f);
        p = Math.fma(p, r, 0x1.555492p-3f);
        return Math.fma(p, r, 0x1.fffffcp-2f);
    }

    /** (tanh x - x) / x^3 at z = x^2, for x within 0.625. */
    private static float tanhSeries(float z) {
        float p = Math.fma(-0x1.750ce2p-8f, z, 0x1.51f8cep-6f);
        p = Math.fma(p, z, -0x1.b835a4p-5f);
        p = Math.fma(p, z, 0x1.1106f6p-3f);
        return Math.fma(p, z, -0x1.555532p-2f);
    }
}
