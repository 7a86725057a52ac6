package applications;

import dev.updraft.algorithms.Sort;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.enums.DataTransferMode;

/** Screens all pairs of stocks by Engle and Granger's test, and lists each stock's best partners and their current spreads. */
final class Cointegration implements Problem {
    private static final int BEST = 5;
    private final int stocks, days;
    private final double[][] prices, centred;
    private final double[] strength, hedges, scores, spreads;
    private final int[] partners;

    Cointegration(boolean large) {
        stocks = large ? 1000 : 24;
        days = large ? 750 : 100;
        prices = new double[stocks][days];
        centred = new double[stocks][days];
        for (int s = 0; s < stocks; s++) {
            double level = 100;
            for (int t = 0; t < days; t++) {
                level += (Hash.unit(1, s % 20 * days + t) - 0.5) + 0.25 * (Hash.unit(2, s * days + t) - 0.5);
                prices[s][t] = level + Hash.unit(3, s * days + t);
            }
        }
        strength = new double[stocks * stocks];
        hedges = new double[stocks * stocks];
        scores = new double[stocks * BEST];
        spreads = new double[stocks * BEST];
        partners = new int[stocks * BEST];
    }

    private static double slope(double[] y, double[] x) {
        double xy = 0, xx = 0;
        for (int t = 0; t < x.length; t++) {
            xy += x[t] * y[t];
            xx += x[t] * x[t];
        }
        return xy / xx;
    }

    /** The Dickey-Fuller statistic of y - hedge x. */
    private static double dickeyFuller(double[] y, double[] x, double hedge) {
        double levels = 0, cross = 0, changes = 0, previous = y[0] - hedge * x[0];
        for (int t = 1; t < x.length; t++) {
            double spread = y[t] - hedge * x[t], change = spread - previous;
            levels += previous * previous;
            cross += previous * change;
            changes += change * change;
            previous = spread;
        }
        double pull = cross / levels, noise = (changes - pull * cross) / (x.length - 2);
        return pull / Math.sqrt(noise / levels);
    }

    private void screen() {
        for (@Parallel int s = 0; s < stocks; s++) {
            double sum = 0;
            for (double price : prices[s]) sum += price;
            for (int t = 0; t < days; t++) centred[s][t] = prices[s][t] - sum / days;
        }
        for (@Parallel int a = 0; a < stocks; a++) {
            for (@Parallel int b = 0; b < stocks; b++) {
                double hedge = slope(centred[a], centred[b]);
                hedges[a * stocks + b] = hedge;
                strength[a * stocks + b] = a == b ? -1e9 : -dickeyFuller(centred[a], centred[b], hedge);
            }
        }
        Sort.top(strength, stocks, BEST, scores, partners);
        for (@Parallel int i = 0; i < spreads.length; i++) {
            int a = i / BEST, b = partners[i];
            spreads[i] = centred[a][days - 1] - hedges[a * stocks + b] * centred[b][days - 1];
        }
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.transferToDevice(DataTransferMode.FIRST_EXECUTION, (Object) prices)
                .task("screen", () -> screen())
                .transferToHost(DataTransferMode.UNDER_DEMAND, scores, partners, spreads);
    }

    @Override
    public void onJvm() {
        screen();
    }

    @Override
    public Object[] results() {
        return new Object[] {scores, partners, spreads};
    }

    @Override
    public double tolerance() {
        return 0;
    }
}
