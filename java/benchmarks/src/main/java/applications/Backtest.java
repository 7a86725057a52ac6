package applications;

import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;

/** Tries 1,024 moving-average crossover rules on each asset, and picks the best Sharpe ratio within a drawdown limit. */
final class Backtest implements Problem {
    private static final int GRID = 32, WARM_UP = 200;
    private static final double FEE = 0.0005, LIMIT = 0.1;
    private final int[][] cents;
    private final long[][] cumulative;
    private final double[][] returns, sharpe, drawdown;
    private final int[] choice;

    private static final class Account {
        double equity = 1, peak = 1, worst, sum, squares;
        int position, days;

        void trade(int wanted, double marketReturn) {
            double gain = wanted * marketReturn - FEE * Math.abs(wanted - position);
            position = wanted;
            equity *= 1 + gain;
            peak = Math.max(peak, equity);
            worst = Math.max(worst, 1 - equity / peak);
            sum += gain;
            squares += gain * gain;
            days++;
        }

        double sharpe() {
            double mean = sum / days;
            return Math.sqrt(252) * mean / Math.sqrt(squares / days - mean * mean);
        }
    }

    Backtest(boolean large) {
        int assets = large ? 250 : 1, days = large ? 2520 : 400;
        cents = new int[assets][days];
        for (int a = 0; a < assets; a++) {
            int price = 100_000;
            for (int t = 0; t < days; t++) cents[a][t] = price += Hash.below(1, a * days + t, 801) - 400;
        }
        cumulative = new long[assets][days + 1];
        returns = new double[assets][days];
        sharpe = new double[assets][GRID * GRID];
        drawdown = new double[assets][GRID * GRID];
        choice = new int[assets];
    }

    void run() {
        for (@Parallel int a = 0; a < cents.length; a++) {
            long total = 0;
            for (int t = 0; t < cents[a].length; t++) {
                total += cents[a][t];
                cumulative[a][t + 1] = total;
                if (t > 0) returns[a][t] = (double) cents[a][t] / cents[a][t - 1] - 1;
            }
        }
        for (@Parallel int a = 0; a < cents.length; a++) {
            for (@Parallel int rule = 0; rule < GRID * GRID; rule++) {
                int fast = 2 + rule % GRID, slow = 40 + 5 * (rule / GRID);
                long[] sums = cumulative[a];
                var account = new Account();
                for (int t = WARM_UP; t < returns[a].length; t++) {
                    boolean rising = (sums[t] - sums[t - fast]) * slow > (sums[t] - sums[t - slow]) * fast;
                    account.trade(rising ? 1 : -1, returns[a][t]);
                }
                sharpe[a][rule] = account.sharpe();
                drawdown[a][rule] = account.worst;
            }
        }
        for (@Parallel int a = 0; a < cents.length; a++) {
            int best = -1;
            for (int rule = 0; rule < GRID * GRID; rule++) {
                if (drawdown[a][rule] <= LIMIT && (best < 0 || sharpe[a][rule] > sharpe[a][best])) best = rule;
            }
            choice[a] = best;
        }
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.task("run", () -> run());
    }

    @Override
    public void onJvm() {
        run();
    }

    @Override
    public Object[] results() {
        return new Object[] {sharpe, drawdown, choice};
    }

    @Override
    public double tolerance() {
        return 0;
    }
}
