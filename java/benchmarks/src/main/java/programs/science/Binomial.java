package programs.science;

import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;

/** A book of American puts on Cox-Ross-Rubinstein trees: the usual pricing method, called for each record. */
final class Binomial implements Program {
    record Option(double spot, double strike, double rate, double volatility, double years) {}

    final int steps;
    final Option[] book;
    final double[] prices;

    Binomial(boolean large) {
        steps = large ? 1000 : 60;
        book = new Option[large ? 8192 : 300];
        for (int i = 0; i < book.length; i++) {
            book[i] = new Option(
                    80 + 40 * Data.uniform(1, i),
                    100,
                    0.03,
                    0.1 + 0.4 * Data.uniform(2, i),
                    0.25 + 2 * Data.uniform(3, i));
        }
        prices = new double[book.length];
    }

    static double americanPut(Option o, int steps) {
        double dt = o.years() / steps, move = o.volatility() * Math.sqrt(dt), up = Math.exp(move);
        double growth = Math.exp(o.rate() * dt), p = (growth - 1 / up) / (up - 1 / up);
        double rise = p / growth, fall = (1 - p) / growth;
        double[] value = new double[steps + 1];
        for (int j = 0; j <= steps; j++)
            value[j] = Math.max(o.strike() - o.spot() * Math.exp(move * (2 * j - steps)), 0);
        for (int t = steps - 1; t >= 0; t--) {
            double spot = o.spot() * Math.exp(-move * t);
            for (int j = 0; j <= t; j++) {
                value[j] = Math.max(rise * value[j + 1] + fall * value[j], o.strike() - spot);
                spot *= up * up;
            }
        }
        return value[0];
    }

    static void price(Option[] book, int steps, double[] prices) {
        for (@Parallel int i = 0; i < book.length; i++) prices[i] = americanPut(book[i], steps);
    }

    @Override
    public TaskGraph tasks(TaskGraph g) {
        return g.task("price", () -> price(book, steps, prices));
    }

    @Override
    public void onJvm() {
        price(book, steps, prices);
    }

    @Override
    public Object[] results() {
        return new Object[] {prices};
    }

    @Override
    public double error() {
        double worst = 0;
        for (int s = 0; s < 60; s++) {
            int i = Data.sample(s, book.length);
            worst = Math.max(worst, Math.abs(prices[i] - americanPut(book[i], steps)));
        }
        return worst;
    }

    @Override
    public double limit() {
        return 1e-8;
    }

    @Override
    public double tolerance() {
        return 1e-11;
    }
}
