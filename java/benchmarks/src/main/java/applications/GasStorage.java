package applications;

import java.util.Arrays;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.enums.DataTransferMode;

/** Values a gas cavern by backward induction on a price lattice, then follows the policy along random paths. */
final class GasStorage implements Problem {
    private static final int NODES = 129, LEVELS = 256, INJECT = 4, WITHDRAW = 8;
    private static final double FEE = 0.125, DISCOUNT = 0.9999;

    private final int days;
    private final double[][] price;
    private final double[][] worth = new double[NODES][LEVELS], expected = new double[NODES][LEVELS];
    private final byte[] policy;
    private final double[] profit, risk = new double[2];

    GasStorage(boolean large) {
        days = large ? 365 : 12;
        price = new double[days][NODES];
        policy = new byte[days * NODES * LEVELS];
        profit = new double[large ? 200_000 : 1000];
        for (int day = 0; day < days; day++) {
            double forward = 24 + 12.0 * Math.abs(day - days / 2) / days + Hash.unit(1, day);
            for (int node = 0; node < NODES; node++) price[day][node] = forward * (1 + (node - NODES / 2) / 80.0);
        }
    }

    /** The price reverts to the middle. It stays where it is half of the time. */
    private static double upChance(int node) {
        return 0.5 * (NODES - 1 - node) / (NODES - 1);
    }

    private static double cash(int move, double spot) {
        return -move * spot - FEE * Math.abs(move);
    }

    private void decide(int day) {
        for (@Parallel int node = 0; node < NODES; node++) {
            double up = upChance(node);
            double[] above = worth[Math.min(node + 1, NODES - 1)], below = worth[Math.max(node - 1, 0)];
            for (@Parallel int level = 0; level < LEVELS; level++) {
                expected[node][level] =
                        DISCOUNT * (up * above[level] + 0.5 * worth[node][level] + (0.5 - up) * below[level]);
            }
        }
        for (@Parallel int node = 0; node < NODES; node++) {
            for (@Parallel int level = 0; level < LEVELS; level++) {
                double best = Double.NEGATIVE_INFINITY;
                int choice = 0;
                for (int move = -Math.min(WITHDRAW, level); move <= Math.min(INJECT, LEVELS - 1 - level); move++) {
                    double total = cash(move, price[day][node]) + expected[node][level + move];
                    if (total > best) {
                        best = total;
                        choice = move;
                    }
                }
                worth[node][level] = best;
                policy[(day * NODES + node) * LEVELS + level] = (byte) choice;
            }
        }
    }

    private double follow(int path) {
        int node = NODES / 2, level = LEVELS / 4;
        double total = 0, factor = 1;
        for (int day = 0; day < days; day++) {
            int move = policy[(day * NODES + node) * LEVELS + level];
            total += factor * cash(move, price[day][node]);
            factor *= DISCOUNT;
            level += move;
            float draw = Hash.unit(2, (long) path * days + day);
            if (draw < 0.5f) node += draw < upChance(node) ? 1 : -1;
        }
        return total;
    }

    private void value() {
        for (double[] row : worth) Arrays.fill(row, 0);
        for (int day = days - 1; day >= 0; day--) decide(day);
        Arrays.parallelSetAll(profit, this::follow);
        double mean = Arrays.stream(profit).parallel().sum() / profit.length;
        risk[0] = mean;
        risk[1] = Math.sqrt(Arrays.stream(profit)
                        .parallel()
                        .map(p -> (p - mean) * (p - mean))
                        .sum()
                / profit.length);
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.transferToDevice(DataTransferMode.FIRST_EXECUTION, (Object) price)
                .task("value", () -> value())
                .transferToHost(DataTransferMode.UNDER_DEMAND, profit, risk);
    }

    @Override
    public void onJvm() {
        value();
    }

    @Override
    public Object[] results() {
        return new Object[] {profit, risk};
    }

    @Override
    public double tolerance() {
        return 1e-12;
    }
}
