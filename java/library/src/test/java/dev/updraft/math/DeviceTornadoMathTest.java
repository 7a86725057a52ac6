package dev.updraft.math;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.SplittableRandom;
import java.util.function.DoubleUnaryOperator;
import org.junit.jupiter.api.Test;

class DeviceTornadoMathTest {
    /** A prime, so that the sample meets every exponent with varied fractions. */
    private static final int STRIDE = 40_009;

    private interface FloatFunction {
        float apply(float x);
    }

    @Test
    void trigonometricFunctionsAreWithinTwoUlps() {
        assertAccurate(DeviceTornadoMath::sin, Math::sin);
        assertAccurate(DeviceTornadoMath::cos, Math::cos);
        assertAccurate(DeviceTornadoMath::tan, Math::tan);
        assertAccurate(DeviceTornadoMath::asin, Math::asin);
        assertAccurate(DeviceTornadoMath::acos, Math::acos);
        assertAccurate(DeviceTornadoMath::atan, Math::atan);
        assertAccurate(DeviceTornadoMath::toRadians, Math::toRadians);
    }

    @Test
    void halfTurnFunctionsHaveExactZeros() {
        assertAccurate(DeviceTornadoMath::sinpi, x -> x % 1 == 0 ? x * 0 : Math.sin(x % 2 * Math.PI));
        assertAccurate(DeviceTornadoMath::cospi, x -> Math.abs(x % 1) == 0.5 ? 0 : Math.cos(x % 2 * Math.PI));
    }

    @Test
    void exponentialsAndLogarithmsAreWithinTwoUlps() {
        assertAccurate(DeviceTornadoMath::exp, Math::exp);
        assertAccurate(DeviceTornadoMath::tanh, Math::tanh);
        assertAccurate(DeviceTornadoMath::log, Math::log);
        assertAccurate(DeviceTornadoMath::log2, x -> Math.log(x) / Math.log(2));
        assertAccurate(DeviceTornadoMath::acosh, x -> x < 1 ? Double.NaN : Math.log(x + Math.sqrt(x * x - 1)));
        assertAccurate(DeviceTornadoMath::asinh, x -> {
            double a = Math.abs(x);
            return Double.isInfinite(x) ? x : Math.copySign(Math.log1p(a + a * a / (1 + Math.hypot(a, 1))), x);
        });
    }

    @Test
    void twoArgumentFunctionsAreWithinTwoUlps() {
        for (double x : Edges.doubles()) {
            for (double y : Edges.doubles()) {
                assertPowerAndAngle((float) x, (float) y);
            }
        }
        SplittableRandom random = new SplittableRandom(1);
        for (int i = 0; i < 100_000; i++) {
            float x = i % 2 == 0 ? Float.intBitsToFloat(random.nextInt()) : random.nextFloat(0, 3);
            assertPowerAndAngle(x, (float) (random.nextDouble(-105, 90) / Math.log(Math.abs(x))));
            assertPowerAndAngle(x, x * random.nextFloat(-4, 4));
        }
    }

    @Test
    void powersAndLogarithmsOfRoundNumbersAreExact() {
        for (int n = -149; n < 128; n++) {
            assertEquals(Math.scalb(1f, n), DeviceTornadoMath.pow(2, n));
            assertEquals((float) n, DeviceTornadoMath.log2(Math.scalb(1f, n)));
        }
        for (int x = -255; x < 256; x++) {
            assertEquals((float) (x * x * x), DeviceTornadoMath.pow(x, 3));
        }
    }

    @Test
    void fastMathApproximatesTheSameFunctions() {
        for (float x = 0.1f; x < 1.5f; x += 0.1f) {
            assertEquals(Math.sin(x), FastMath.sin(x), 1e-5);
            assertEquals(Math.cos(x), FastMath.cos(x), 1e-5);
            assertEquals(Math.tan(x), FastMath.tan(x), 1e-5);
            assertEquals(Math.exp(x), FastMath.exp(x), 1e-5);
            assertEquals(Math.tanh(-x), FastMath.tanh(-x), 1e-5);
            assertEquals(Math.log(x), FastMath.log(x), 1e-5);
            assertEquals(Math.log(x) / Math.log(2), FastMath.log2(x), 1e-5);
            assertEquals(Math.pow(-x, 3), FastMath.pow(-x, 3), 1e-5);
        }
    }

    private static void assertPowerAndAngle(float x, float y) {
        assertTrue(isAccurate(DeviceTornadoMath.pow(x, y), Math.pow(x, y)), () -> "pow " + x + " " + y);
        assertTrue(isAccurate(DeviceTornadoMath.atan2(y, x), Math.atan2(y, x)), () -> "atan2 " + y + " " + x);
    }

    private static void assertAccurate(FloatFunction function, DoubleUnaryOperator exact) {
        for (double edge : Edges.doubles()) {
            assertAccurateAt((float) edge, function, exact);
        }
        for (long bits = 0; bits < 1L << 32; bits += STRIDE) {
            assertAccurateAt(Float.intBitsToFloat((int) bits), function, exact);
        }
    }

    private static void assertAccurateAt(float x, FloatFunction function, DoubleUnaryOperator exact) {
        float got = function.apply(x);
        double want = exact.applyAsDouble(x);
        assertTrue(isAccurate(got, want), () -> got + " is not " + want + " at " + x);
    }

    private static boolean isAccurate(float got, double want) {
        if (want == 0 || !Float.isFinite((float) want)) {
            return Float.compare(got, (float) want) == 0;
        }
        return Math.abs(got - want) < 2 * Math.max(Math.ulp(want) * 0x1p29, Float.MIN_VALUE);
    }
}
