package applications;

import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;

/** Historical simulation: reprices books of options under each scenario, and takes their 97.5% expected shortfall. */
final class ValueAtRisk implements Problem {
    private static final int STOCKS = 100;
    private static final double RATE = 0.03;

    enum Kind {
        CALL,
        PUT
    }

    record Option(Kind kind, int stock, double strike, double years, double volatility, double quantity) {
        double price(double spot, double volatilityFactor) {
            double deviation = volatility * volatilityFactor * Math.sqrt(years);
            double d1 = (Math.log(spot / strike) + RATE * years) / deviation + deviation / 2;
            double discounted = strike * Math.exp(-RATE * years);
            double call = spot * normal(d1) - discounted * normal(d1 - deviation);
            return kind == Kind.CALL ? call : call - spot + discounted;
        }
    }

    private final Option[] options;
    private final int perBook;
    private final double[] spot = new double[STOCKS], volatilityMove, today, shortfall;
    private final double[][] move, profit, tail;

    ValueAtRisk(boolean large) {
        int books = large ? 64 : 4, scenarios = large ? 2520 : 200;
        perBook = large ? 300 : 30;
        for (int s = 0; s < STOCKS; s++) spot[s] = 50 + 100.0 * Hash.unit(1, s);
        options = new Option[books * perBook];
        for (int i = 0; i < options.length; i++) {
            int stock = Hash.below(2, i, STOCKS);
            options[i] = new Option(
                    Kind.values()[Hash.below(3, i, 2)],
                    stock,
                    spot[stock] * (0.8 + 0.4 * Hash.unit(4, i)),
                    0.1 + 2.0 * Hash.unit(5, i),
                    0.15 + 0.3 * Hash.unit(6, i),
                    Hash.below(7, i, 201) - 100);
        }
        move = new double[scenarios][STOCKS];
        volatilityMove = new double[scenarios];
        for (int t = 0; t < scenarios; t++) {
            volatilityMove[t] = 0.9 + 0.2 * Hash.unit(8, t);
            for (int s = 0; s < STOCKS; s++) move[t][s] = 0.95 + 0.1 * Hash.unit(9, t * STOCKS + s);
        }
        today = new double[options.length];
        profit = new double[books][scenarios];
        tail = new double[books][scenarios / 40];
        shortfall = new double[books];
    }

    /** Abramowitz and Stegun 26.2.17. */
    static double normal(double x) {
        double t = 1 / (1 + 0.2316419 * Math.abs(x));
        double p = t * (0.319381530 + t * (-0.356563782 + t * (1.781477937 + t * (-1.821255978 + t * 1.330274429))));
        double upper = 0.3989422804014327 * Math.exp(-x * x / 2) * p;
        return x > 0 ? 1 - upper : upper;
    }

    void revalue() {
        for (@Parallel int i = 0; i < options.length; i++) today[i] = options[i].price(spot[options[i].stock()], 1);
        for (@Parallel int book = 0; book < profit.length; book++) {
            for (@Parallel int t = 0; t < move.length; t++) {
                double sum = 0;
                for (int i = book * perBook; i < (book + 1) * perBook; i++) {
                    Option o = options[i];
                    sum += o.quantity() * (o.price(spot[o.stock()] * move[t][o.stock()], volatilityMove[t]) - today[i]);
                }
                profit[book][t] = sum;
            }
        }
    }

    void measure() {
        for (@Parallel int book = 0; book < profit.length; book++) {
            for (@Parallel int t = 0; t < move.length; t++) {
                double[] row = profit[book];
                int rank = 0;
                for (int u = 0; u < row.length; u++) {
                    if (row[u] < row[t] || row[u] == row[t] && u < t) rank++;
                }
                if (rank < tail[book].length) tail[book][rank] = row[t];
            }
        }
        for (@Parallel int book = 0; book < profit.length; book++) {
            double sum = 0;
            for (double loss : tail[book]) sum -= loss;
            shortfall[book] = sum / tail[book].length;
        }
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.task("revalue", () -> revalue()).task("measure", () -> measure());
    }

    @Override
    public void onJvm() {
        revalue();
        measure();
    }

    @Override
    public Object[] results() {
        return new Object[] {shortfall, profit};
    }

    @Override
    public double tolerance() {
        return 1e-10;
    }
}
