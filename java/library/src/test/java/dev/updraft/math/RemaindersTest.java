package dev.updraft.math;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.math.BigDecimal;
import java.math.BigInteger;
import java.math.RoundingMode;
import java.util.SplittableRandom;
import org.junit.jupiter.api.Test;

class RemaindersTest {
    private final SplittableRandom random = new SplittableRandom(1);

    @Test
    void zerosInfinitiesAndDenormalsAreExact() {
        for (double x : Edges.doubles()) {
            for (double y : Edges.doubles()) {
                assertExact(x, y);
                assertExact((float) x, (float) y);
            }
        }
    }

    @Test
    void everyExponentGapIsExact() {
        for (int i = 0; i < 5_000; i++) {
            double x = Double.longBitsToDouble(random.nextLong());
            assertExact(x, Double.longBitsToDouble(random.nextLong()));
            assertExact(x, Math.scalb(x * random.nextDouble(-1, 1), random.nextInt(-70, 4)));
            float f = Float.intBitsToFloat(random.nextInt());
            assertExact(f, Float.intBitsToFloat(random.nextInt()));
            assertExact(f, Math.scalb(f * random.nextFloat(-1, 1), random.nextInt(-36, 4)));
        }
    }

    @Test
    void tiesAndTheirNeighboursAreExact() {
        for (int i = 0; i < 5_000; i++) {
            float y = i % 2 == 0 ? random.nextInt(1, 64) : random.nextFloat(1, 2);
            double x = y * (random.nextLong(1L << random.nextInt(54)) / 2.0);
            assertExact(x, y);
            assertExact(Math.nextUp(x), y);
            assertExact(Math.nextDown(x), y);
            assertExact((float) x, y);
            assertExact(Math.nextUp((float) x), y);
            assertExact(Math.nextDown((float) x), y);
        }
    }

    private static void assertExact(double x, double y) {
        assertEquals(x % y, DeviceMath.fmod(x, y), () -> x + " % " + y);
        assertEquals(Math.IEEEremainder(x, y), DeviceMath.IEEEremainder(x, y), () -> x + " by " + y);
        assertEquals(quotient(x, y), Remainders.remquo(x, y).quotient(), () -> x + " by " + y);
    }

    private static void assertExact(float x, float y) {
        assertEquals(x % y, DeviceMath.fmod(x, y), () -> x + " % " + y);
        var want = new Remainders.OfFloat((float) Math.IEEEremainder(x, y), quotient(x, y));
        assertEquals(want, Remainders.remquo(x, y), () -> x + " by " + y);
    }

    private static int quotient(double x, double y) {
        if (!Double.isFinite(x) || !Double.isFinite(y) || y == 0 || Math.abs(x) < Math.abs(y) / 4) {
            return 0;
        }
        return new BigDecimal(x)
                .divide(new BigDecimal(y), 0, RoundingMode.HALF_EVEN)
                .toBigInteger()
                .remainder(BigInteger.valueOf(256))
                .intValue();
    }
}
