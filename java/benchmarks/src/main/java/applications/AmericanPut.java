package applications;

import dev.updraft.algorithms.LinearAlgebra;
import java.util.Arrays;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.annotations.Reduce;

/** Prices an American put by Longstaff and Schwartz's least-squares Monte Carlo method. */
final class AmericanPut implements Problem {
    private static final double SPOT = 36;
    private static final double STRIKE = 40;
    private static final double RATE = 0.06;
    private static final double VOLATILITY = 0.2;

    private final int paths;
    private final int steps;
    private final double[][] prices;
    private final double[] cash;
    private final double[] price = new double[1];

    AmericanPut(boolean large) {
        paths = large ? 500_000 : 2000;
        steps = large ? 50 : 12;
        prices = new double[steps][paths];
        cash = new double[paths];
    }

    private static double gaussian(int index) {
        return Math.sqrt(-2 * Math.log(1.0 - Hash.unit(1, index))) * Math.cos(2 * Math.PI * Hash.unit(2, index));
    }

    private static double payoff(double spot) {
        return Math.max(STRIKE - spot, 0);
    }

    private void simulate() {
        double drift = (RATE - VOLATILITY * VOLATILITY / 2) / steps;
        double shock = VOLATILITY / Math.sqrt(steps);
        for (@Parallel int p = 0; p < paths; p++) {
            double spot = SPOT;
            for (int t = 0; t < steps; t++) {
                spot *= Math.exp(drift + shock * gaussian(p * steps + t));
                prices[t][p] = spot;
            }
        }
    }

    /** Fits a parabola in the moneyness to the discounted cash flows of the paths that are in the money. */
    private double[] regress(double[] spots, double discount) {
        @Reduce double[] normal = new double[9];
        @Reduce double[] right = new double[3];
        for (@Parallel int p = 0; p < paths; p++) {
            if (spots[p] < STRIKE) {
                double x = spots[p] / STRIKE - 1;
                double[] basis = {1, x, x * x};
                for (int i = 0; i < 3; i++) {
                    right[i] += basis[i] * discount * cash[p];
                    for (int j = 0; j < 3; j++) {
                        normal[3 * i + j] += basis[i] * basis[j];
                    }
                }
            }
        }
        LinearAlgebra.solve(normal, right, 3);
        return right;
    }

    private void rollBack() {
        double discount = Math.exp(-RATE / steps);
        Arrays.parallelSetAll(cash, p -> payoff(prices[steps - 1][p]));
        for (int t = steps - 2; t >= 0; t--) {
            double[] spots = prices[t];
            double[] fit = regress(spots, discount);
            for (@Parallel int p = 0; p < paths; p++) {
                double x = spots[p] / STRIKE - 1;
                double now = payoff(spots[p]);
                cash[p] = (now > 0 && now > fit[0] + x * (fit[1] + x * fit[2])) ? now : discount * cash[p];
            }
        }
        price[0] = discount * Arrays.stream(cash).parallel().sum() / paths;
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.task("simulate", () -> simulate()).task("rollBack", () -> rollBack());
    }

    @Override
    public void onJvm() {
        simulate();
        rollBack();
    }

    @Override
    public Object[] results() {
        return new Object[] {cash, price};
    }

    @Override
    public double tolerance() {
        return 1e-6;
    }
}
