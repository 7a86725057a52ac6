package dev.updraft.math;

/** Inverse trigonometric functions of floats, as some quarter turns plus an odd series in a reduced argument. */
final class FloatArcs {
    private FloatArcs() {}

    static float asin(float x) {
        float a = Math.abs(x);
        return Math.copySign(arcSineSum(a > 0.5f ? 1 : 0, a > 0.5f ? -2 : 1, a), x);
    }

    static float acos(float x) {
        float a = Math.abs(x);
        return arcSineSum(a > 0.5f ? (x < 0 ? 2 : 0) : 1, Math.copySign(a > 0.5f ? 2 : 1, a > 0.5f ? x : -x), a);
    }

    static float atan(float x) {
        float a = Math.abs(x);
        boolean steep = a > 1;
        return Math.copySign(arcTangentSum(steep ? 1 : 0, steep ? -1 / a : a), x);
    }

    static float atan2(float y, float x) {
        float larger = Math.max(Math.abs(x), Math.abs(y));
        float smaller = Math.min(Math.abs(x), Math.abs(y));
        float ratio = larger == 0 ? 0 : smaller == larger ? 1 : smaller / larger;
        boolean steep = Math.abs(y) > Math.abs(x);
        boolean left = Float.floatToRawIntBits(x) < 0;
        return Math.copySign(arcTangentSum(steep ? 1 : left ? 2 : 0, steep == left ? ratio : -ratio), y);
    }

    /** Some quarter turns plus {@code factor} times the arc sine of {@code a}, or above 1/2 of sqrt((1 - a) / 2). */
    private static float arcSineSum(float quarterTurns, float factor, float a) {
        float z = a > 0.5f ? Math.fma(a, -0.5f, 0.5f) : a * a;
        float s = factor * (a > 0.5f ? (float) Math.sqrt(z) : a);
        float tail = Math.fma(s * z, arcSineSeries(z), quarterTurns * FloatTrig.HALF_PI_LOW);
        // The leading sum may lie above 1 and the result below it, where its rounding error would count double.
        FloatPair leading = FloatPair.orderedSum(quarterTurns * FloatTrig.HALF_PI, s);
        return leading.high() + (leading.low() + tail);
    }

    /** Some quarter turns plus the arc tangent of {@code t}, which is within 1. */
    private static float arcTangentSum(float quarterTurns, float t) {
        float z = t * t;
        float tail = Math.fma(t * z, arcTangentSeries(z), quarterTurns * FloatTrig.HALF_PI_LOW);
        return Math.fma(quarterTurns, FloatTrig.HALF_PI, t) + tail;
    }

    /** (asin s - s) / s^3 at z = s^2, for s within 1/2. */
    private static float arcSineSeries(float z) {
        float p = Math.fma(0x1.595c6p-5f, z, 0x1.8c3e5p-6f);
        p = Math.fma(p, z, 0x1.747bb8p-5f);
        p = Math.fma(p, z, 0x1.330204p-4f);
        return Math.fma(p, z, 0x1.5555c8p-3f);
    }

    /** (atan t - t) / t^3 at z = t^2, for t within 1. */
    private static float arcTangentSeries(float z) {
        float p = Math.fma(-0x1.d34fccp-10f, z, 0x1.6420fcp-7f);
        p = Math.fma(p, z, -0x1.fd7be2p-6f);
        p = Math.fma(p, z, 0x1.da2974p-5f);
        p = Math.fma(p, z, -0x1.580908p-4f);
        p = Math.fma(p, z, 0x1.c08c4cp-4f);
        p = Math.fma(p, z, -0x1.242086p-3f);
        p = Math.fma(p, z, 0x1.9991e4p-3f);
        return Math.fma(p, z, -0x1.55553ep-2f);
    }
}
