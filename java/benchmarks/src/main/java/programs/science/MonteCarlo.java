package programs.science;

import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.annotations.Reduce;

/** Arithmetic and geometric Asian calls by Monte Carlo, with daily steps in double. */
final class MonteCarlo implements Program {
    record Market(double spot, double strike, double rate, double volatility, double years) {}

    final Market market = new Market(100, 100, 0.05, 0.2, 1);
    final dev.updraft.math.Philox random = new dev.updraft.math.Philox(2027);
    final int paths, steps;
    final double[] sums = new double[3]; // the arithmetic payoff, the geometric one, and its square

    MonteCarlo(boolean large) {
        paths = large ? 1 << 20 : 4096;
        steps = large ? 252 : 32;
    }

    static void price(Market m, dev.updraft.math.Philox random, int paths, int steps, @Reduce double[] sums) {
        double dt = m.years() / steps, discount = Math.exp(-m.rate() * m.years());
        double drift = (m.rate() - 0.5 * m.volatility() * m.volatility()) * dt, shock = m.volatility() * Math.sqrt(dt);
        for (@Parallel int path = 0; path < paths; path++) {
            double log = Math.log(m.spot()), total = 0, logs = 0;
            for (int t = 0; t < steps; t++) {
                log += drift + shock * random.gaussianAt((long) path * steps + t);
                total += Math.exp(log);
                logs += log;
            }
            double geometric = discount * Math.max(Math.exp(logs / steps) - m.strike(), 0);
            sums[0] += discount * Math.max(total / steps - m.strike(), 0);
            sums[1] += geometric;
            sums[2] += geometric * geometric;
        }
    }

    @Override
    public TaskGraph tasks(TaskGraph g) {
        return g.task("price", MonteCarlo::price, market, random, paths, steps, sums);
    }

    @Override
    public void onJvm() {
        price(market, random, paths, steps, sums);
    }

    @Override
    public Object[] results() {
        return new Object[] {sums};
    }

    /** Standard errors between the geometric price and its exact value, from integrating over a lognormal. */
    @Override
    public double error() {
        Market m = market;
        double variance = m.volatility() * m.volatility() * m.years();
        double mean = Math.log(m.spot()) + (m.rate() * m.years() - variance / 2) * (steps + 1) / (2.0 * steps);
        double deviation = Math.sqrt(variance * (steps + 1) * (2 * steps + 1) / (6.0 * steps * steps)), exact = 0;
        for (double z = -8; z < 8; z += 1e-3) {
            exact += Math.max(Math.exp(mean + deviation * z) - m.strike(), 0) * Math.exp(-z * z / 2) * 1e-3;
        }
        exact *= Math.exp(-m.rate() * m.years()) / Math.sqrt(2 * Math.PI);
        double got = sums[1] / paths, spread = Math.sqrt((sums[2] / paths - got * got) / paths);
        return sums[0] > sums[1] && sums[0] < 1.06 * sums[1] ? Math.abs(got - exact) / spread : 99;
    }

    @Override
    public double limit() {
        return 4;
    }

    @Override
    public double tolerance() {
        return 1e-12;
    }
}
