package dev.updraft.math;

/** The arc tangent of doubles, as a multiple of pi/4 plus or minus the arc tangent of a ratio within 1/2. */
final class DoubleArcTangent {
    private DoubleArcTangent() {}

    static double atan2(double y, double x) {
        double larger = Math.max(Math.abs(x), Math.abs(y));
        double smaller = Math.min(Math.abs(x), Math.abs(y));
        // Scaling keeps sums and reciprocals finite. Infinities and zeros become points in the same direction.
        double scale = larger > 0x1p900 ? 0x1p-200 : larger < 0x1p-800 ? 0x1p400 : 1;
        boolean infinite = larger == Double.POSITIVE_INFINITY;
        double run = infinite || larger == 0 ? 1 : larger * scale;
        double rise = infinite ? (smaller == larger ? 1 : 0) : smaller * scale;

        // atan(t) = pi/4 + atan((t - 1) / (t + 1))
        boolean diagonal = 2 * rise > run;
        DoublePair t = new DoublePair(diagonal ? rise - run : rise, 0)
                .dividedBy(DoublePair.orderedSum(run, diagonal ? rise : 0))
                .normalised();
        double z = t.high() * t.high();
        double tail = Math.fma(t.high() * z, series(z), Math.fma(-z, t.low(), t.low()));

        boolean steep = Math.abs(y) > Math.abs(x);
        boolean left = Bits.highWord(x) < 0;
        double rightward = diagonal ? 0.5 : steep ? 1 : 0;
        double sign = steep == left ? 1 : -1;
        double angle = new DoublePair(DoubleTrig.HALF_PI, DoubleTrig.HALF_PI_LOW)
                .times(left ? 2 - rightward : rightward)
                .plus(new DoublePair(sign * t.high(), sign * tail))
                .rounded();
        return Math.copySign(angle, y);
    }

    /** (atan t - t) / t^3 at z = t^2, for t within 1/2. */
    private static double series(double z) {
        double p = Math.fma(-0x1.12210cfa8981dp-7, z, 0x1.83938182e5818p-6);
        p = Math.fma(p, z, -0x1.3015f648023f8p-5);
        p = Math.fma(p, z, 0x1.77f94e38978fap-5);
        p = Math.fma(p, z, -0x1.ac71f89414824p-5);
        p = Math.fma(p, z, 0x1.e182b897bcba7p-5);
        p = Math.fma(p, z, -0x1.110c6f5fdf9b4p-4);
        p = Math.fma(p, z, 0x1.3b13608e2a4ecp-4);
        p = Math.fma(p, z, -0x1.745d138d9aeddp-4);
        p = Math.fma(p, z, 0x1.c71c71aae281bp-4);
        p = Math.fma(p, z, -0x1.249249245349p-3);
        p = Math.fma(p, z, 0x1.99999999990d3p-3);
        return Math.fma(p, z, -0x1.5555555555552p-2);
    }
}
