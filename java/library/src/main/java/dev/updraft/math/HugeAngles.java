package dev.updraft.math;

/**
 * Reduces angles of any size by multiples of pi/2 (Payne and Hanek, "Radian reduction for trigonometric functions",
 * 1983). Only the bits of 2/pi that affect the product modulo 4 are multiplied in. They are picked by a barrel shifter
 * over constants, because a table would add a buffer to every kernel that takes a sine.
 */
final class HugeAngles {
    /** An angle of {@code quadrant} quarter turns plus {@code rest}, which is within pi/4. */
    record FloatAngle(int quadrant, FloatPair rest) {}

    /** An angle of {@code quadrant} quarter turns plus {@code rest}, which is within pi/4. */
    record DoubleAngle(int quadrant, DoublePair rest) {}

    // The binary digits of 2/pi, after 32 zeros.
    private static final long W0 = 0x00000000a2f9836eL;
    private static final long W1 = 0x4e441529fc2757d1L;
    private static final long W2 = 0xf534ddc0db629599L;
    private static final long W3 = 0x3c439041fe5163abL;
    private static final long W4 = 0xdebbc561b7246e3aL;
    private static final long W5 = 0x424dd2e006492eeaL;
    private static final long W6 = 0x09d1921cfe1deb1cL;
    private static final long W7 = 0xb129a73ee88235f5L;
    private static final long W8 = 0x2ebb4484e99c7026L;
    private static final long W9 = 0xb45f7e413991d639L;
    private static final long W10 = 0x835339f49c845f8bL;
    private static final long W11 = 0xbdf9283b1ff897ffL;
    private static final long W12 = 0xde05980fef2f118bL;
    private static final long W13 = 0x5a0a6d1f6d367ecfL;
    private static final long W14 = 0x27cb09b74f463f66L;
    private static final long W15 = 0x9e5fea2d7527bac7L;
    private static final long W16 = 0xebe5f17b3d0739f7L;
    private static final long W17 = 0x8a5292ea6bfb5fb1L;
    private static final long W18 = 0x1f8d5d0856033046L;

    /** The digit at which the window starts for a significand whose last bit has the value 1. */
    private static final int UNIT_OFFSET = 30;

    private HugeAngles() {}

    /** Reduces an angle of magnitude 1 or more. An infinity or NaN leaves a NaN. */
    static FloatAngle reduce(float x) {
        int bits = Float.floatToRawIntBits(x);
        long significand = (bits & 0x7fffff) | 0x800000;
        int offset = Math.getExponent(x) - 23 + UNIT_OFFSET;
        long first = offset < 64 ? W0 : offset < 128 ? W1 : W2;
        long second = offset < 64 ? W1 : offset < 128 ? W2 : W3;
        long third = offset < 64 ? W2 : offset < 128 ? W3 : W4;

        // Quarter turns, with 62 bits after the point.
        long turns = significand * window(first, second, offset)
                + ((significand * (window(second, third, offset) >>> 32)) >>> 32);
        long fraction = turns << 2;
        FloatPair rest = FloatPair.orderedSum(
                        (int) (fraction >> 40) * 0x1p-24f, ((int) (fraction >> 16) & 0xffffff) * 0x1p-48f)
                .plus(((int) fraction & 0xffff) * 0x1p-64f)
                .times(new FloatPair(FloatTrig.HALF_PI, FloatTrig.HALF_PI_LOW))
                .times(Bits.flipSign(1f, bits) + x * 0);
        return new FloatAngle(nearestQuadrant(turns, bits), rest.normalised());
    }

    /** Reduces an angle of magnitude 2^22 or more. An infinity or NaN leaves a NaN. */
    static DoubleAngle reduce(double x) {
        long significand = (Double.doubleToRawLongBits(x) & 0xfffffffffffffL) | 0x10000000000000L;
        int offset = Math.getExponent(x) - 52 + UNIT_OFFSET;
        long a0 = oneOfFour(offset >> 8, W0, W4, W8, W12);
        long a1 = oneOfFour(offset >> 8, W1, W5, W9, W13);
        long a2 = oneOfFour(offset >> 8, W2, W6, W10, W14);
        long a3 = oneOfFour(offset >> 8, W3, W7, W11, W15);
        long a4 = oneOfFour(offset >> 8, W4, W8, W12, W16);
        long a5 = oneOfFour(offset >> 8, W5, W9, W13, W17);
        long a6 = oneOfFour(offset >> 8, W6, W10, W14, W18);
        long b0 = oneOfFour(offset >> 6, a0, a1, a2, a3);
        long b1 = oneOfFour(offset >> 6, a1, a2, a3, a4);
        long b2 = oneOfFour(offset >> 6, a2, a3, a4, a5);
        long b3 = oneOfFour(offset >> 6, a3, a4, a5, a6);
        long high = window(b0, b1, offset);
        long middle = window(b1, b2, offset);
        long low = window(b2, b3, offset);

        // Quarter turns, with 126 bits after the point.
        long carried = Math.unsignedMultiplyHigh(significand, low);
        long turnsLow = significand * middle + carried;
        long carry = turnsLow + Long.MIN_VALUE < carried + Long.MIN_VALUE ? 1 : 0;
        long turns = significand * high + Math.unsignedMultiplyHigh(significand, middle) + carry;
        DoublePair rest = DoublePair.orderedSum(
                        exactly((turns << 2) >> 11) * 0x1p-53, exactly(window(turns, turnsLow, 55) >>> 11) * 0x1p-106)
                .plus(((int) turnsLow & 0xfffff) * 0x1p-126)
                .times(new DoublePair(DoubleTrig.HALF_PI, DoubleTrig.HALF_PI_LOW))
                .times(Bits.flipSign(1d, Bits.highWord(x)) + x * 0);
        return new DoubleAngle(nearestQuadrant(turns, Bits.highWord(x)), rest.normalised());
    }

    /** Converts up to 53 bits through ints, because CPU drivers convert a long with a call for each lane. */
    private static double exactly(long value) {
        return Math.fma((int) (value >> 24), 0x1p24, (int) value & 0xffffff);
    }

    private static int nearestQuadrant(long turns, int sign) {
        int quadrant = (int) ((turns + (1L << 61)) >>> 62);
        return sign < 0 ? -quadrant : quadrant;
    }

    private static long oneOfFour(int index, long first, long second, long third, long fourth) {
        long early = (index & 1) == 0 ? first : second;
        long late = (index & 1) == 0 ? third : fourth;
        return (index & 2) == 0 ? early : late;
    }

    /** The 64 bits that start {@code offset % 64} bits into two adjacent words. */
    private static long window(long first, long second, int offset) {
        return (first << offset) | ((second >>> 1) >>> ~offset);
    }
}
