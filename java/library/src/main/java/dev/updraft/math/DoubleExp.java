package dev.updraft.math;

/** The exponential and hyperbolic tangent of doubles, from exp(x) = 2^k exp(x - k ln 2). */
final class DoubleExp {
    static final double LN_2 = 0x1.62e42fefa39efp-1;
    static final double LN_2_LOW = 0x1.abc9e3b39803fp-56;
    private static final double LOG2_E = 0x1.71547652b82fep0;

    /** Beyond this, the exponential is zero or infinite. */
    static final double LIMIT = 750;

    private DoubleExp() {}

    static double exp(double x) {
        double bounded = Math.abs(x) > LIMIT ? Math.copySign(LIMIT, x) : x;
        double rounded = Math.fma(bounded, LOG2_E, Bits.DOUBLE_ROUNDER);
        double k = rounded - Bits.DOUBLE_ROUNDER;
        double r = Math.fma(k, -LN_2_LOW, Math.fma(k, -LN_2, bounded));
        return Bits.scale(Math.fma(Math.fma(series(r), r, 1), r, 1), Bits.lowWord(rounded));
    }

    /** The exponential of a pair within {@link #LIMIT}, with an error that leaves room for the pair's own. */
    static double exp(DoublePair x) {
        double rounded = Math.fma(x.high(), LOG2_E, Bits.DOUBLE_ROUNDER);
        double k = rounded - Bits.DOUBLE_ROUNDER;
        double exact = Math.fma(k, -LN_2, x.high());
        double low = Math.fma(k, -LN_2_LOW, x.low());
        double r = exact + low;
        DoublePair linear = DoublePair.orderedSum(1, exact);
        double tail = Math.fma(r * r, series(r), linear.low() + low);
        return Bits.scale(linear.high() + tail, Bits.lowWord(rounded));
    }

    static double tanh(double x) {
        double a = Math.abs(x);
        double z = a * a;
        double small = Math.fma(a * z, tanhSeries(z), a);
        double large = 1 - 2 / (exp(2 * Math.min(a, 20)) + 1);
        return Math.copySign(a < 0.625 ? small : large, x);
    }

    /** (exp r - 1 - r) / r^2, for r within half of ln 2. */
    private static double series(double r) {
        double p = Math.fma(0x1.ad9d8c7ef59cfp-26, r, 0x1.28ad60cd728c1p-22);
        p = Math.fma(p, r, 0x1.71df0df6452c1p-19);
        p = Math.fma(p, r, 0x1.a0199a0d36429p-16);
        p = Math.fma(p, r, 0x1.a01a013797038p-13);
        p = Math.fma(p, r, 0x1.6c16c18438221p-10);
        p = Math.fma(p, r, 0x1.111111112482p-7);
        p = Math.fma(p, r, 0x1.55555555507a5p-5);
        p = Math.fma(p, r, 0x1.555555555550cp-3);
        return Math.fma(p, r, 0x1.000000000000ap-1);
    }

    /** (tanh x - x) / x^3 at z = x^2, for x within 0.625. */
    private static double tanhSeries(double z) {
        double p = Math.fma(0x1.96050b7e82227p-18, z, -0x1.fac557f4e23d5p-16);
        p = Math.fma(p, z, 0x1.801b7b6da0e03p-14);
        p = Math.fma(p, z, -0x1.f1134a120bb11p-13);
        p = Math.fma(p, z, 0x1.350b8748809c4p-11);
        p = Math.fma(p, z, -0x1.7d9c330a5d5e6p-10);
        p = Math.fma(p, z, 0x1.d6d35a37e661p-9);
        p = Math.fma(p, z, -0x1.226e32cf9602fp-7);
        p = Math.fma(p, z, 0x1.664f4870c3099p-6);
        p = Math.fma(p, z, -0x1.ba1ba1b9d196p-5);
        p = Math.fma(p, z, 0x1.1111111110c52p-3);
        return Math.fma(p, z, -0x1.5555555555552p-2);
    }
}
