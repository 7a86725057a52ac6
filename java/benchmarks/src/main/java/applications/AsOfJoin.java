package applications;

import java.util.Arrays;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;

/** Joins each trade to its symbol's latest fresh quote, and totals the cost against the mid price by broker. */
final class AsOfJoin implements Problem {
    private static final int DAY = 1 << 28, BROKERS = 200;
    private final int quotesPerSymbol, staleAfter;
    private final IntArray quoteTime, mid, tradeTime, symbol, price, shares, broker, match;
    private final long[] cost = new long[BROKERS], volume = new long[BROKERS];

    AsOfJoin(boolean large) {
        int symbols = large ? 2048 : 16, trades = large ? 1 << 25 : 1 << 13;
        quotesPerSymbol = large ? 8192 : 256;
        staleAfter = DAY / quotesPerSymbol;
        quoteTime = new IntArray(symbols * quotesPerSymbol);
        mid = new IntArray(symbols * quotesPerSymbol);
        for (int q = 0; q < mid.getSize(); q++) {
            quoteTime.set(q, (q % quotesPerSymbol) * staleAfter + Hash.below(1, q, staleAfter));
            mid.set(q, 10_000 + Hash.below(2, q, 50));
        }
        tradeTime = new IntArray(trades);
        symbol = new IntArray(trades);
        price = new IntArray(trades);
        shares = new IntArray(trades);
        broker = new IntArray(trades);
        match = new IntArray(trades);
        for (int t = 0; t < trades; t++) {
            tradeTime.set(t, t * (DAY / trades));
            symbol.set(t, Hash.below(3, t, symbols));
            price.set(t, 10_000 + Hash.below(4, t, 50));
            shares.set(t, 1 + Hash.below(5, t, 500));
            broker.set(t, Hash.below(6, t, BROKERS));
        }
    }

    private int latestQuote(int stock, int time) {
        int start = stock * quotesPerSymbol, low = start, high = start + quotesPerSymbol;
        while (low < high) {
            int middle = (low + high) >>> 1;
            if (quoteTime.get(middle) <= time) {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        if (low == start || time - quoteTime.get(low - 1) > staleAfter) return -1;
        return low - 1;
    }

    private void join() {
        for (@Parallel int t = 0; t < match.getSize(); t++) match.set(t, latestQuote(symbol.get(t), tradeTime.get(t)));
    }

    private void aggregate() {
        Arrays.fill(cost, 0);
        Arrays.fill(volume, 0);
        for (int t = 0; t < match.getSize(); t++) {
            int quote = match.get(t);
            if (quote < 0) continue;
            cost[broker.get(t)] += (long) shares.get(t) * Math.abs(price.get(t) - mid.get(quote));
            volume[broker.get(t)] += shares.get(t);
        }
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.task("join", () -> join()).task("aggregate", () -> aggregate());
    }

    @Override
    public void onJvm() {
        join();
        aggregate();
    }

    @Override
    public Object[] results() {
        return new Object[] {cost, volume};
    }

    @Override
    public double tolerance() {
        return 0;
    }
}
