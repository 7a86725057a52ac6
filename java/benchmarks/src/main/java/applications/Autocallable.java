package applications;

import java.util.List;
import java.util.stream.IntStream;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.enums.DataTransferMode;
import uk.ac.manchester.tornado.api.math.TornadoMath;

/** Prices an autocallable note under Heston's model, with delta, gamma and vega from bumped markets on common paths. */
final class Autocallable implements Problem {
    private static final int QUARTERS = 12, STEPS = 6;
    private static final float DT = 0.25f / STEPS, RATE = 0.03f, COUPON = 2, BUMP = 0.01f;
    private final int paths;
    private final List<Market> markets = List.of(
            new Market(1, 0.04f), new Market(1 + BUMP, 0.04f), new Market(1 - BUMP, 0.04f), new Market(1, 0.0441f));
    private final float[] payoffs;
    private final double[] prices = new double[4], greeks = new double[3];

    private record Market(float spot, float variance) {
        Market next(float first, float second) {
            float v = Math.max(variance, 0), deviation = TornadoMath.sqrt(v * DT);
            return new Market(
                    spot * TornadoMath.exp((RATE - v / 2) * DT + deviation * first),
                    variance + 1.5f * (0.05f - v) * DT + 0.4f * deviation * (0.8f * second - 0.6f * first));
        }
    }

    Autocallable(boolean large) {
        paths = large ? 1 << 18 : 1 << 10;
        payoffs = new float[markets.size() * paths];
    }

    private static float payoff(Market market, int path) {
        float paid = 0, discount = 1;
        int owed = 0;
        boolean knockedIn = false;
        for (int quarter = 0; quarter < QUARTERS; quarter++) {
            for (int step = 0; step < STEPS; step++) {
                long draw = ((long) path * QUARTERS + quarter) * STEPS + step;
                float radius = TornadoMath.sqrt(-2 * TornadoMath.log(1 - Hash.unit(1, draw)));
                float angle = 6.2831855f * Hash.unit(2, draw);
                market = market.next(radius * TornadoMath.cos(angle), radius * TornadoMath.sin(angle));
                knockedIn |= market.spot() < 0.65f;
            }
            discount *= 1 - RATE / 4;
            owed++;
            if (market.spot() >= 0.8f) {
                paid += discount * COUPON * owed;
                owed = 0;
            }
            if (quarter >= 3 && market.spot() >= 1.05f) return paid + discount * 100;
        }
        return paid + discount * 100 * (knockedIn ? Math.min(market.spot(), 1) : 1);
    }

    private void value() {
        for (@Parallel int m = 0; m < markets.size(); m++) {
            for (@Parallel int p = 0; p < paths; p++) payoffs[m * paths + p] = payoff(markets.get(m), p);
        }
        for (int m = 0; m < prices.length; m++) {
            prices[m] = IntStream.range(m * paths, (m + 1) * paths)
                            .parallel()
                            .mapToDouble(i -> payoffs[i])
                            .sum()
                    / paths;
        }
        // Changes in value for a move of one point.
        greeks[0] = (prices[1] - prices[2]) / 2;
        greeks[1] = prices[1] - 2 * prices[0] + prices[2];
        greeks[2] = prices[3] - prices[0];
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.transferToDevice(DataTransferMode.FIRST_EXECUTION, markets)
                .task("value", () -> value())
                .transferToHost(DataTransferMode.UNDER_DEMAND, prices, greeks);
    }

    @Override
    public void onJvm() {
        value();
    }

    @Override
    public Object[] results() {
        return new Object[] {prices, greeks};
    }

    @Override
    public double tolerance() {
        return 2e-3;
    }
}
