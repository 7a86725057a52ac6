package dev.updraft.math;

import static java.lang.Double.doubleToRawLongBits;
import static java.lang.Double.longBitsToDouble;
import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.SplittableRandom;
import org.junit.jupiter.api.Test;

/** Each routine gives the bits that the JVM does, but for those of a NaN. */
class SoftDoubleTest {
    private static final double[] SPECIAL = {
        0, 0.5, 1, 1.5, 0x1p52, 0x1p63, Double.MIN_VALUE, Double.MAX_VALUE, Double.POSITIVE_INFINITY, Double.NaN
    };

    /** The ends of the ranges of doubles and floats, of their products, and of integers. */
    private static final int[] EXPONENTS = {0, 512, 1023 - 140, 1023, 1023 + 31, 1023 + 55, 1023 + 127, 1535, 2046};

    private final SplittableRandom random = new SplittableRandom(1);

    /** Random bits, often with a long run of zeros or ones at one end. */
    private long awkwardBits() {
        long bits = switch (random.nextInt(3)) {
            case 0 -> random.nextLong();
            case 1 -> random.nextLong() >>> random.nextInt(64);
            default -> random.nextLong() << random.nextInt(64);
        };
        return random.nextBoolean() ? bits : ~bits;
    }

    private double number() {
        int spread = 1 << random.nextInt(8);
        long exponent = EXPONENTS[random.nextInt(EXPONENTS.length)] + (long) random.nextInt(-spread, spread);
        double size = random.nextInt(8) == 0
                ? SPECIAL[random.nextInt(SPECIAL.length)]
                : longBitsToDouble((long) Math.clamp(exponent, 0, 2046) << 52 | (awkwardBits() & ((1L << 52) - 1)));
        return random.nextBoolean() ? size : -size;
    }

    /** Any number, or one within two ulps of {@code x}. */
    private double perhapsNear(double x) {
        return random.nextInt(3) == 0 ? longBitsToDouble(doubleToRawLongBits(x) + random.nextInt(-2, 3)) : number();
    }

    private static void same(double expected, long actual, String name, double... operands) {
        assertEquals(expected, longBitsToDouble(actual), () -> name + java.util.Arrays.toString(operands));
    }

    @Test
    void arithmeticIsExact() {
        for (int trial = 0; trial < 1_000_000; trial++) {
            double b = number();
            double a = perhapsNear(random.nextBoolean() ? -b : b * (random.nextBoolean() ? b : (float) number()));
            double c = perhapsNear(-a * b);
            long x = doubleToRawLongBits(a);
            long y = doubleToRawLongBits(b);
            same(a + b, SoftDouble.add(x, y), "add", a, b);
            same(a - b, SoftDouble.subtract(x, y), "subtract", a, b);
            same(a * b, SoftDouble.multiply(x, y), "multiply", a, b);
            same(a / b, SoftDouble.divide(x, y), "divide", a, b);
            same(Math.fma(a, b, c), SoftDouble.fma(x, y, doubleToRawLongBits(c)), "fma", a, b, c);
            same(Math.sqrt(a), SoftDouble.sqrt(x), "sqrt", a);
            same(Math.min(a, b), SoftDouble.min(x, y), "min", a, b);
            same(Math.max(a, b), SoftDouble.max(x, y), "max", a, b);
            assertEquals(a < b ? -1 : a == b ? 0 : a > b ? 1 : SoftDouble.UNORDERED, SoftDouble.compare(x, y));
        }
    }

    @Test
    void roundingsAndCastsAreExact() {
        for (int trial = 0; trial < 500_000; trial++) {
            double a = number();
            long x = doubleToRawLongBits(a);
            same(Math.floor(a), SoftDouble.floor(x), "floor", a);
            same(Math.ceil(a), SoftDouble.ceil(x), "ceil", a);
            same(Math.rint(a), SoftDouble.rint(x), "rint", a);
            assertEquals((long) a, SoftDouble.toLong(x));
            assertEquals((int) a, SoftDouble.toInt(x));
            assertEquals((float) a, Float.intBitsToFloat(SoftDouble.toFloat(x)));
            long n = awkwardBits();
            same((double) n, SoftDouble.fromLong(n), "fromLong");
            same((int) n, SoftDouble.fromInt((int) n), "fromInt");
            same(Float.intBitsToFloat((int) n), SoftDouble.fromFloat((int) n), "fromFloat");
        }
    }
}
