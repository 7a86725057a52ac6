package dev.updraft.math;

/** Sine, cosine and tangent of floats, by the method of {@link DoubleTrig}. */
final class FloatTrig {
    static final float HALF_PI = 0x1.921fb6p0f;
    static final float HALF_PI_LOW = -0x1.777a5cp-25f;

    // Pi/2 in three parts, all positive so that reducing -0 keeps its sign.
    private static final float HALF_PI_FIRST = 0x1.921fb4p0f;
    private static final float HALF_PI_SECOND = 0x1.4442dp-24f;
    private static final float HALF_PI_THIRD = 0x1.84698ap-48f;

    private static final float TWO_OVER_PI = 0x1.45f306p-1f;
    private static final float HUGE = 0x1p17f;

    private FloatTrig() {}

    static float sin(float x) {
        return shiftedSine(x, 0);
    }

    static float cos(float x) {
        return shiftedSine(x, 1);
    }

    static float sinpi(float x) {
        float sine = shiftedSineOfHalfTurns(x, 0);
        return sine == 0 ? Math.copySign(0f, x) : sine;
    }

    static float cospi(float x) {
        return shiftedSineOfHalfTurns(x, 1) + 0f;
    }

    static float tan(float x) {
        HugeAngles.FloatAngle angle = Math.abs(x) >= HUGE ? HugeAngles.reduce(x) : reducePrecisely(x);
        float r = angle.rest().high();
        float low = angle.rest().low();
        float z = r * r;
        FloatPair tangent = FloatPair.orderedSum(r, Math.fma(r * z, tangentSeries(z), Math.fma(low, z, low)));
        float cotangent = new FloatPair(1, 0).dividedBy(tangent).rounded();
        return x == 0 ? x : (angle.quadrant() & 1) == 0 ? tangent.high() : -cotangent;
    }

    /** The sine of {@code x} plus some quarter turns. */
    private static float shiftedSine(float x, int quarterTurns) {
        HugeAngles.FloatAngle angle = Math.abs(x) >= HUGE ? HugeAngles.reduce(x) : reduceQuickly(x);
        return sineInQuadrant(angle.rest().high(), angle.quadrant() + quarterTurns);
    }

    private static HugeAngles.FloatAngle reduceQuickly(float x) {
        float rounded = Math.fma(x, TWO_OVER_PI, Bits.FLOAT_ROUNDER);
        float k = rounded - Bits.FLOAT_ROUNDER;
        float rest = Math.fma(k, -HALF_PI_THIRD, Math.fma(k, -HALF_PI_SECOND, Math.fma(k, -HALF_PI_FIRST, x)));
        return new HugeAngles.FloatAngle(Float.floatToRawIntBits(rounded), new FloatPair(rest, 0));
    }

    private static HugeAngles.FloatAngle reducePrecisely(float x) {
        float rounded = Math.fma(x, TWO_OVER_PI, Bits.FLOAT_ROUNDER);
        float k = rounded - Bits.FLOAT_ROUNDER;
        FloatPair rest = new FloatPair(HALF_PI_SECOND, HALF_PI_THIRD).times(-k).plus(Math.fma(k, -HALF_PI_FIRST, x));
        return new HugeAngles.FloatAngle(Float.floatToRawIntBits(rounded), rest.normalised());
    }

    private static float shiftedSineOfHalfTurns(float x, int quarterTurns) {
        // From 2^24 on, every float is a whole number of turns.
        float halfTurns = Math.abs(x) < 0x1p24f ? x : x * 0;
        float k = (float) Math.rint(2 * halfTurns);
        float rest = Math.fma(2, halfTurns, -k);
        return sineInQuadrant(Math.fma(rest, HALF_PI, rest * HALF_PI_LOW), (int) k + quarterTurns);
    }

    private static float sineInQuadrant(float r, int quadrant) {
        float z = r * r;
        // The cube of -0 becomes +0 here, so the sine of -0 keeps its sign.
        float sine = Math.fma(-Math.fma(r, z, 0), sineSeries(z), r);
        float cosine = Math.fma(z, cosineSeries(z), 1);
        return Bits.flipSign((quadrant & 1) == 0 ? sine : cosine, quadrant << 30);
    }

    /** (r - sin r) / r^3 at z = r^2, for r within pi/4. */
    private static float sineSeries(float z) {
        float p = Math.fma(0x1.991aep-13f, z, -0x1.1106c4p-7f);
        return Math.fma(p, z, 0x1.555544p-3f);
    }

    /** (cos r - 1) / r^2 at z = r^2, for r within pi/4. */
    private static float cosineSeries(float z) {
        float p = Math.fma(0x1.99dc7ap-16f, z, -0x1.6c0c1p-10f);
        p = Math.fma(p, z, 0x1.55554ap-5f);
        return Math.fma(p, z, -0x1.0p-1f);
    }

    /** (tan r - r) / r^3 at z = r^2, for r within pi/4. */
    private static float tangentSeries(float z) {
        float p = Math.fma(0x1.26d16ap-8f, z, -0x1.3d79e4p-13f);
        p = Math.fma(p, z, 0x1.6915p-7f);
        p = Math.fma(p, z, 0x1.5b93d2p-6f);
        p = Math.fma(p, z, 0x1.baf5c8p-5f);
        p = Math.fma(p, z, 0x1.110d08p-3f);
        return Math.fma(p, z, 0x1.555562p-2f);
    }
}
