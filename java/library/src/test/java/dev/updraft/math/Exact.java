package dev.updraft.math;

import static java.math.BigDecimal.ONE;
import static java.math.BigDecimal.TWO;
import static java.math.BigDecimal.ZERO;

import java.math.BigDecimal;
import java.math.MathContext;
import java.math.RoundingMode;

/** Elementary functions to 30 digits, from their Taylor series: slow, and independent of the code under test. */
final class Exact {
    private static final MathContext WORKING = new MathContext(40);

    /** Enough digits to reduce the largest double. */
    private static final MathContext WIDE = new MathContext(380);

    /** Machin's formula. */
    private static final BigDecimal HALF_PI = oddSeries(new BigDecimal("0.2"), -1, WIDE)
            .multiply(BigDecimal.valueOf(8))
            .subtract(oddSeries(ONE.divide(BigDecimal.valueOf(239), WIDE), -1, WIDE)
                    .multiply(TWO));

    private static final BigDecimal LN_2 =
            oddSeries(ONE.divide(BigDecimal.valueOf(3), WORKING), 1, WORKING).multiply(TWO);

    private Exact() {}

    /** The distance of {@code got} from {@code exact}, in ulps of the double just below the latter in magnitude. */
    static double ulps(double got, BigDecimal exact) {
        double nearest = exact.abs().doubleValue();
        double below = new BigDecimal(nearest).compareTo(exact.abs()) > 0 ? Math.nextDown(nearest) : nearest;
        return new BigDecimal(got)
                .subtract(exact)
                .abs()
                .divide(new BigDecimal(Math.ulp(below)), WORKING)
                .doubleValue();
    }

    /** The double nearest to some quarter turns, where reduction cancels the most. */
    static double quarterTurns(long count) {
        return HALF_PI.multiply(BigDecimal.valueOf(count)).doubleValue();
    }

    static BigDecimal sin(double x) {
        return sine(new BigDecimal(x));
    }

    static BigDecimal cos(double x) {
        return sine(new BigDecimal(x).add(HALF_PI));
    }

    static BigDecimal tan(double x) {
        return sin(x).divide(cos(x), WORKING);
    }

    static BigDecimal exp(double x) {
        return exp(new BigDecimal(x));
    }

    static BigDecimal tanh(double x) {
        BigDecimal e = exp(2 * x);
        return e.subtract(ONE).divide(e.add(ONE), WORKING);
    }

    static BigDecimal log(double x) {
        int exponent = (int) Math.round(Math.log(x) / Math.log(2));
        BigDecimal m = new BigDecimal(Math.scalb(x, -exponent));
        BigDecimal atanh = oddSeries(m.subtract(ONE).divide(m.add(ONE), WORKING), 1, WORKING);
        return atanh.multiply(TWO).add(LN_2.multiply(BigDecimal.valueOf(exponent)));
    }

    static BigDecimal pow(double x, double y) {
        return exp(log(x).multiply(new BigDecimal(y), WORKING));
    }

    static BigDecimal atan2(double y, double x) {
        BigDecimal t = new BigDecimal(y).divide(new BigDecimal(x), WORKING);
        for (int halvings = 0; halvings < 2; halvings++) {
            t = t.divide(ONE.add(ONE.add(t.multiply(t), WORKING).sqrt(WORKING)), WORKING);
        }
        BigDecimal angle = oddSeries(t, -1, WORKING).multiply(BigDecimal.valueOf(4));
        return x > 0 ? angle : angle.add(HALF_PI.multiply(BigDecimal.valueOf(y > 0 ? 2 : -2)));
    }

    private static BigDecimal exp(BigDecimal x) {
        int k = x.divide(LN_2, 0, RoundingMode.HALF_EVEN).intValueExact();
        BigDecimal r = x.subtract(LN_2.multiply(BigDecimal.valueOf(k)), WORKING);
        BigDecimal sum = ONE;
        for (int n = 28; n > 0; n--) {
            sum = ONE.add(sum.multiply(r).divide(BigDecimal.valueOf(n), WORKING), WORKING);
        }
        return sum.multiply(TWO.pow(k, WORKING), WORKING);
    }

    private static BigDecimal sine(BigDecimal x) {
        BigDecimal pi = HALF_PI.multiply(TWO);
        BigDecimal halfTurns = x.divide(pi, 0, RoundingMode.HALF_EVEN);
        BigDecimal r = x.subtract(pi.multiply(halfTurns), WORKING);
        BigDecimal square = r.multiply(r, WORKING);
        BigDecimal sum = ONE;
        for (long n = 34; n > 0; n -= 2) {
            sum = ONE.subtract(sum.multiply(square).divide(BigDecimal.valueOf(n * (n + 1)), WORKING), WORKING);
        }
        return sum.multiply(halfTurns.toBigInteger().testBit(0) ? r.negate() : r);
    }

    /** The arc tangent for the sign -1, and its hyperbolic sibling for 1. */
    private static BigDecimal oddSeries(BigDecimal x, int sign, MathContext digits) {
        BigDecimal ratio = x.multiply(x, digits).multiply(BigDecimal.valueOf(sign));
        BigDecimal negligible = x.abs().movePointLeft(digits.getPrecision());
        BigDecimal sum = ZERO;
        BigDecimal power = x;
        for (int n = 1; power.abs().compareTo(negligible) > 0; n += 2) {
            sum = sum.add(power.divide(BigDecimal.valueOf(n), digits), digits);
            power = power.multiply(ratio, digits);
        }
        return sum;
    }
}
