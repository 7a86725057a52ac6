package yardstick;

import java.util.stream.IntStream;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.math.TornadoMath;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;

/** European call and put prices, with the Abramowitz and Stegun polynomial for the normal distribution. */
public final class BlackScholes extends Workload {
    private static final float RATE = 0.02f;
    private static final float VOLATILITY = 0.3f;

    private final int n;
    private final FloatArray spot, strike, years, call, put;

    BlackScholes(Size size) {
        n = size.pick(1 << 19, 3_000_017, 1 << 25);
        spot = input(new FloatArray(n));
        strike = input(new FloatArray(n));
        years = input(new FloatArray(n));
        call = output(new FloatArray(n));
        put = output(new FloatArray(n));
    }

    public static void price(FloatArray spot, FloatArray strike, FloatArray years, FloatArray call, FloatArray put) {
        for (@Parallel int i = 0; i < spot.getSize(); i++) {
            float s = spot.get(i);
            float k = strike.get(i);
            float t = years.get(i);
            float spread = VOLATILITY * TornadoMath.sqrt(t);
            float d1 = (TornadoMath.log(s / k) + (RATE + 0.5f * VOLATILITY * VOLATILITY) * t) / spread;
            float n1 = normalCdf(d1);
            float n2 = normalCdf(d1 - spread);
            float discounted = k * TornadoMath.exp(-RATE * t);
            call.set(i, s * n1 - discounted * n2);
            put.set(i, discounted * (1 - n2) - s * (1 - n1));
        }
    }

    @SuppressWarnings("FloatingPointLiteralPrecision") // The coefficients are written as published.
    private static float normalCdf(float d) {
        float k = 1 / (1 + 0.2316419f * TornadoMath.abs(d));
        float series =
                k * (0.31938153f + k * (-0.356563782f + k * (1.781477937f + k * (-1.821255978f + k * 1.330274429f))));
        float tail = 0.39894228f * TornadoMath.exp(-0.5f * d * d) * series;
        return d > 0 ? 1 - tail : tail;
    }

    @Override
    protected void fill(Inputs random) {
        random.uniform(spot, 10, 100);
        random.uniform(strike, 10, 100);
        random.uniform(years, 0.25f, 10);
    }

    @Override
    protected void addTasks(TaskGraph graph) {
        graph.task("price", BlackScholes::price, spot, strike, years, call, put);
    }

    @Override
    protected Runnable onJvm(Heap heap) {
        float[] s = heap.in(spot),
                k = heap.in(strike),
                t = heap.in(years),
                calls = heap.out(call),
                puts = heap.out(put);
        return () -> IntStream.range(0, n).parallel().forEach(i -> {
            float spread = VOLATILITY * (float) Math.sqrt(t[i]);
            float d1 = ((float) Math.log(s[i] / k[i]) + (RATE + 0.5f * VOLATILITY * VOLATILITY) * t[i]) / spread;
            float n1 = normalCdf(d1);
            float n2 = normalCdf(d1 - spread);
            float discounted = k[i] * (float) Math.exp(-RATE * t[i]);
            calls[i] = s[i] * n1 - discounted * n2;
            puts[i] = discounted * (1 - n2) - s[i] * (1 - n1);
        });
    }

    @Override
    protected void check(Check check) {
        Tolerance tolerance = Tolerance.absolute(5e-4);
        check.array(call::get, n, tolerance, i -> expected(i, 1));
        check.array(put::get, n, tolerance, i -> expected(i, -1));
    }

    /** The sign is 1 for a call and -1 for a put. */
    private double expected(int i, int sign) {
        double s = spot.get(i), k = strike.get(i), t = years.get(i);
        double spread = VOLATILITY * Math.sqrt(t);
        double d1 = (Math.log(s / k) + RATE * t) / spread + spread / 2;
        return sign * (s * expectedCdf(sign * d1) - k * Math.exp(-RATE * t) * expectedCdf(sign * (d1 - spread)));
    }

    private static double expectedCdf(double d) {
        double k = 1 / (1 + 0.2316419 * Math.abs(d));
        double series =
                k * (0.31938153 + k * (-0.356563782 + k * (1.781477937 + k * (-1.821255978 + k * 1.330274429))));
        double tail = Math.exp(-d * d / 2) / Math.sqrt(2 * Math.PI) * series;
        return d > 0 ? 1 - tail : tail;
    }
}
