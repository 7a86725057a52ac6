package dev.updraft.math;

/** The logarithm and powers of doubles, from log(2^e m) = e ln 2 + 2 atanh((m - 1) / (m + 1)) with m near 1. */
final class DoubleLog {
    /** Significands are taken from here, about the root of 1/2, to twice this. */
    private static final double LEAST = 0x1.6a09ep-1;

    /** The first 40 bits of ln 2, whose product with an exponent is exact. */
    private static final double LN_2_SHORT = 0x1.62e42fefa2p-1;

    private static final double LN_2_REST = 0x1.9ef35793c7673p-41;

    private DoubleLog() {}

    static double log(double x) {
        double e = Bits.exponent(x, LEAST);
        double f = Bits.significand(x, LEAST) - 1;
        double s = f / (2 + f);
        double z = s * s;
        // 2s = f - h + s h with h = f^2 / 2, which leaves the inexact s in the smallest term only.
        double half = 0.5 * f;
        double tail = Math.fma(s, Math.fma(z, series(z), half * f), e * LN_2_REST);
        DoublePair leading = DoublePair.orderedSum(e * LN_2_SHORT, f);
        double log = leading.high() + Math.fma(-half, f, tail + leading.low());
        double special = x == 0 ? Double.NEGATIVE_INFINITY : x < 0 ? Double.NaN : x;
        return isPositiveFinite(x) ? log : special;
    }

    static double pow(double x, double y) {
        if (y == 2) {
            return x * x;
        }
        double a = Math.abs(x);
        DoublePair exponent = preciseLog(a).times(y);
        boolean inRange = isPositiveFinite(a) && Math.abs(exponent.high()) < DoubleExp.LIMIT;
        double direction = (a - 1) * y;
        double extreme = Double.isNaN(direction) ? direction : (a > 1) == (y > 0) ? Double.POSITIVE_INFINITY : 0;
        double magnitude = inRange ? DoubleExp.exp(exponent) : extreme;

        boolean whole = Math.rint(y) == y;
        boolean odd = whole && Math.rint(0.5 * y) != 0.5 * y;
        double signed = odd ? Math.copySign(magnitude, x) : magnitude;
        return y == 0 ? 1 : !whole && isPositiveFinite(-x) ? Double.NaN : signed;
    }

    /** The logarithm to about 68 bits: a power multiplies its error by up to 745. */
    private static DoublePair preciseLog(double x) {
        double m = Bits.significand(x, LEAST);
        DoublePair s = new DoublePair(m - 1, 0).dividedBy(DoublePair.orderedSum(1, m));
        DoublePair z = s.times(s);
        DoublePair fifth = new DoublePair(0.2, -0x1.999999999999ap-57);
        DoublePair third = new DoublePair(1.0 / 3, 0x1.5555555555555p-56);
        DoublePair series =
                fifth.plus(z.rounded() * preciseSeries(z.high())).times(z).plus(third);
        DoublePair atanh = series.times(z).times(s).plus(s);
        return new DoublePair(DoubleExp.LN_2, DoubleExp.LN_2_LOW)
                .times(Bits.exponent(x, LEAST))
                .plus(new DoublePair(2 * atanh.high(), 2 * atanh.low()))
                .normalised();
    }

    private static boolean isPositiveFinite(double x) {
        return Double.doubleToRawLongBits(x) + Long.MAX_VALUE
                < Double.doubleToRawLongBits(Double.POSITIVE_INFINITY) + Long.MAX_VALUE;
    }

    /** 2 (atanh s - s) / s^3 at z = s^2, for s within 0.1716. */
    private static double series(double z) {
        double p = Math.fma(0x1.2f04f8e604eccp-3, z, 0x1.39a1cc0adf90dp-3);
        p = Math.fma(p, z, 0x1.74663dea37e8cp-3);
        p = Math.fma(p, z, 0x1.c71c521039beep-3);
        p = Math.fma(p, z, 0x1.24924941e5446p-2);
        p = Math.fma(p, z, 0x1.999999997feedp-2);
        return Math.fma(p, z, 0x1.5555555555592p-1);
    }

    /** (atanh s - s - s^3 / 3 - s^5 / 5) / s^7 at z = s^2, for s within 0.1716. */
    private static double preciseSeries(double z) {
        double p = Math.fma(0x1.e7dfcb24fe083p-5, z, 0x1.de9e86edc3d5ap-5);
        p = Math.fma(p, z, 0x1.111dce5761bf3p-4);
        p = Math.fma(p, z, 0x1.3b137834d6e81p-4);
        p = Math.fma(p, z, 0x1.745d17d75ffa2p-4);
        p = Math.fma(p, z, 0x1.c71c71c65a127p-4);
        return Math.fma(p, z, 0x1.24924924927cdp-3);
    }
}
