package dev.updraft.math;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.math.BigDecimal;
import java.math.BigInteger;
import java.util.SplittableRandom;
import java.util.function.DoubleFunction;
import java.util.function.DoubleSupplier;
import java.util.function.DoubleUnaryOperator;
import org.junit.jupiter.api.Test;

class DeviceMathTest {
    private static final int SAMPLES = 600;

    private final SplittableRandom random = new SplittableRandom(1);

    @Test
    void sineCosineAndTangentAreWithinOneUlp() {
        DoubleSupplier[] angles = {
            () -> random.nextDouble(-7, 7),
            () -> anyMagnitude(-30, 24),
            () -> anyMagnitude(20, 1024),
            () -> Exact.quarterTurns(random.nextLong(1, 1L << random.nextInt(2, 30))),
        };
        for (DoubleSupplier angle : angles) {
            assertWithin(1, DeviceMath::sin, Exact::sin, angle);
            assertWithin(1, DeviceMath::cos, Exact::cos, angle);
            assertWithin(1, DeviceMath::tan, Exact::tan, angle);
        }
    }

    @Test
    void theDoubleClosestToAQuarterTurnIsReducedAccurately() {
        double x = 6381956970095103.0 * 0x1p797;
        assertTrue(Exact.ulps(DeviceMath.cos(x), Exact.cos(x)) < 1);
    }

    @Test
    void exponentialsAreWithinTheirBounds() {
        assertWithin(1, DeviceMath::exp, Exact::exp, () -> random.nextDouble(-745, 709));
        assertWithin(1, DeviceMath::exp, Exact::exp, () -> random.nextDouble(-745, -705));
        assertWithin(2.5, DeviceMath::tanh, Exact::tanh, () -> anyMagnitude(-8, 5));
    }

    @Test
    void aQuotientIsRoundedUpForEverySign() {
        int[] operands = {Integer.MIN_VALUE, -256, -7, -2, -1, 1, 2, 7, 256, Integer.MAX_VALUE};
        for (int y : operands) {
            assertEquals(0, DeviceMath.ceilDiv(0, y));
            for (int x : operands) {
                assertEquals(Math.ceilDiv(x, y), DeviceMath.ceilDiv(x, y), x + " over " + y);
            }
        }
    }

    @Test
    void theLogarithmIsWithinOneUlp() {
        assertWithin(1, DeviceMath::log, Exact::log, () -> Math.abs(anyMagnitude(-1074, 1024)));
        assertWithin(1, DeviceMath::log, Exact::log, () -> 1 + anyMagnitude(-40, 0));
    }

    @Test
    void powersAreWithinOneUlp() {
        for (int i = 0; i < 2 * SAMPLES; i++) {
            double x = i % 2 == 0 ? Math.abs(anyMagnitude(-1074, 1024)) : 1 + anyMagnitude(-20, 0);
            double y = random.nextDouble(-744, 709) / Math.log(x);
            assertTrue(Exact.ulps(DeviceMath.pow(x, y), Exact.pow(x, y)) < 1, () -> x + " to the " + y);
        }
    }

    @Test
    void representablePowersOfIntegersAreExact() {
        for (int x = -40; x <= 40; x++) {
            for (int y = 0; y < 60; y++) {
                BigInteger power = BigInteger.valueOf(x).pow(y);
                if (power.bitLength() - power.getLowestSetBit() <= 53) {
                    assertEquals(power.doubleValue(), DeviceMath.pow(x, y));
                }
            }
        }
    }

    @Test
    void arcTangentsAreWithinTheirBounds() {
        assertWithin(1, DeviceMath::atan, x -> Exact.atan2(x, 1), () -> anyMagnitude(-6, 6));
        for (int i = 0; i < SAMPLES; i++) {
            double x = anyMagnitude(-1060, 1015);
            double y = x * anyMagnitude(-8, 8);
            assertTrue(Exact.ulps(DeviceMath.atan2(y, x), Exact.atan2(y, x)) < 2, () -> y + " over " + x);
        }
    }

    @Test
    void specialCasesAreThoseOfMath() {
        for (double x : Edges.doubles()) {
            assertAgrees(StrictMath.sin(x), DeviceMath.sin(x), "sin " + x);
            assertAgrees(StrictMath.cos(x), DeviceMath.cos(x), "cos " + x);
            assertAgrees(StrictMath.tan(x), DeviceMath.tan(x), "tan " + x);
            assertAgrees(StrictMath.atan(x), DeviceMath.atan(x), "atan " + x);
            assertAgrees(StrictMath.exp(x), DeviceMath.exp(x), "exp " + x);
            assertAgrees(StrictMath.tanh(x), DeviceMath.tanh(x), "tanh " + x);
            assertAgrees(StrictMath.log(x), DeviceMath.log(x), "log " + x);
            assertEquals(x, DeviceMath.pow(x, 1));
            for (double y : Edges.doubles()) {
                assertAgrees(Math.pow(x, y), DeviceMath.pow(x, y), "pow " + x + " " + y);
                assertAgrees(StrictMath.atan2(y, x), DeviceMath.atan2(y, x), "atan2 " + y + " " + x);
            }
        }
    }

    /** Zeros, ones, infinities and NaN must be the same, and other values adjacent. */
    private static void assertAgrees(double want, double got, String what) {
        boolean special = want == 0 || Math.abs(want) == 1 || !Double.isFinite(want);
        if (special) {
            assertEquals(want, got, what);
        } else {
            assertEquals(want, got, Math.ulp(want), what);
        }
    }

    private static void assertWithin(
            double ulps, DoubleUnaryOperator function, DoubleFunction<BigDecimal> exact, DoubleSupplier arguments) {
        for (int i = 0; i < SAMPLES; i++) {
            double x = arguments.getAsDouble();
            double error = Exact.ulps(function.applyAsDouble(x), exact.apply(x));
            assertTrue(error < ulps, () -> error + " ulps at " + x);
        }
    }

    private double anyMagnitude(int leastExponent, int exponentBound) {
        double magnitude = Math.scalb(random.nextDouble(1, 2), random.nextInt(leastExponent, exponentBound));
        return random.nextBoolean() ? magnitude : -magnitude;
    }
}
