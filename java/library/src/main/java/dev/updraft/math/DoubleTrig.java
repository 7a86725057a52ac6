package dev.updraft.math;

/**
 * Sine, cosine and tangent of doubles.
 *
 * <p>The angle is reduced to a quadrant and a two-part rest (Cody and Waite). Sine and cosine differ only in their last
 * step, so a kernel that takes both of one angle reduces it and evaluates the polynomials once.
 */
final class DoubleTrig {
    static final double HALF_PI = 0x1.921fb54442d18p0;
    static final double HALF_PI_LOW = 0x1.1a62633145c07p-54;

    /** The next 31 bits of pi/2, whose product with a quadrant below {@link #HUGE} is exact. */
    private static final double HALF_PI_SECOND = 0x1.1a62633p-54;

    private static final double HALF_PI_THIRD = 0x1.45c06e0e68948p-86;
    private static final double TWO_OVER_PI = 0x1.45f306dc9c883p-1;
    private static final double HUGE = 0x1p22;

    private DoubleTrig() {}

    static double sin(double x) {
        return shiftedSine(x, 0);
    }

    static double cos(double x) {
        return shiftedSine(x, 1);
    }

    static double tan(double x) {
        HugeAngles.DoubleAngle angle = reduce(x);
        DoublePair r = angle.rest().normalised();
        DoublePair z = r.times(r);
        DoublePair sine = r.plus(r.times(z).times(-sineSeries(z.high()))).normalised();
        DoublePair cosine = z.times(DoublePair.orderedSum(-0.5, z.high() * cosineSeries(z.high())))
                .plus(1)
                .normalised();
        boolean even = (angle.quadrant() & 1) == 0;
        double ratio = (even ? sine : cosine).dividedBy(even ? cosine : sine).rounded();
        return x == 0 ? x : Bits.flipSign(ratio, angle.quadrant() << 31);
    }

    private static HugeAngles.DoubleAngle reduce(double x) {
        if (Bits.reaches(x, HUGE)) {
            return HugeAngles.reduce(x);
        }
        double rounded = Math.fma(x, TWO_OVER_PI, Bits.DOUBLE_ROUNDER);
        double k = rounded - Bits.DOUBLE_ROUNDER;
        double exact = Math.fma(k, -HALF_PI, x);
        double rest = Math.fma(k, -HALF_PI_SECOND, exact);
        // Computed negated, so that the sine of -0 keeps its sign.
        double excess = Math.fma(k, HALF_PI_THIRD, Math.fma(k, HALF_PI_SECOND, rest - exact));
        return new HugeAngles.DoubleAngle(Bits.lowWord(rounded), new DoublePair(rest, -excess));
    }

    /** The sine of {@code x} plus some quarter turns. */
    private static double shiftedSine(double x, int quarterTurns) {
        HugeAngles.DoubleAngle angle = reduce(x);
        double r = angle.rest().high();
        double low = angle.rest().low();
        double z = r * r;
        double cube = r * z;
        double sine = r - Math.fma(cube, sineSeries(z), -low);
        // 1 - r (r/2 + ...) keeps the rounding error of z out of the leading term.
        double cosine = Math.fma(-r, Math.fma(0.5, r, Math.fma(-cube, cosineSeries(z), low)), 1);
        int quadrant = angle.quadrant() + quarterTurns;
        return Bits.flipSign((quadrant & 1) == 0 ? sine : cosine, quadrant << 30);
    }

    /** (r - sin r) / r^3 at z = r^2, for r within pi/4. */
    private static double sineSeries(double z) {
        double p = Math.fma(-0x1.5d8b557e8100fp-33, z, 0x1.ae5e4b83baeaap-26);
        p = Math.fma(p, z, -0x1.71de35552b47ep-19);
        p = Math.fma(p, z, 0x1.a01a019be9218p-13);
        p = Math.fma(p, z, -0x1.111111110f73p-7);
        return Math.fma(p, z, 0x1.5555555555548p-3);
    }

    /** (cos r - 1 + r^2 / 2) / r^4 at z = r^2, for r within pi/4. */
    private static double cosineSeries(double z) {
        double p = Math.fma(-0x1.8fa66d0e72794p-37, z, 0x1.1ee9dba8222fcp-29);
        p = Math.fma(p, z, -0x1.27e4f7f1631b8p-22);
        p = Math.fma(p, z, 0x1.a01a019c8ef72p-16);
        p = Math.fma(p, z, -0x1.6c16c16c15014p-10);
        return Math.fma(p, z, 0x1.555555555554bp-5);
    }
}
