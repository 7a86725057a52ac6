package programs.data;

import dev.updraft.Atomics;
import java.util.Arrays;
import java.util.stream.IntStream;
import programs.Job;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;

/** TPC-H query 1: six aggregates for each of six groups, four of which occur. */
final class TpchQ1 {
    static final int CUTOFF = 2436;

    record Keys(int[] shipDate, byte[] returnFlag, byte[] status) {
        Keys(int n) {
            this(Gen.ints(n, LineItem::shipDate), Gen.bytes(n, LineItem::returnFlag), Gen.bytes(n, LineItem::status));
        }

        int group(int i) {
            return returnFlag[i] * 2 + status[i];
        }
    }

    static void summarize(Keys keys, long[] quantity, long[] price, long[] discount, long[] tax, long[] sums) {
        Arrays.fill(sums, 0);
        for (@Parallel int i = 0; i < price.length; i++) {
            if (keys.shipDate[i] <= CUTOFF) {
                int row = keys.group(i) * 6;
                long discounted = price[i] * (100 - discount[i]);
                Atomics.getAndAdd(sums, row, quantity[i]);
                Atomics.getAndAdd(sums, row + 1, price[i]);
                Atomics.getAndAdd(sums, row + 2, discounted);
                Atomics.getAndAdd(sums, row + 3, discounted * (100 + tax[i]));
                Atomics.getAndAdd(sums, row + 4, discount[i]);
                Atomics.getAndAdd(sums, row + 5, 1L);
            }
        }
    }

    static void summarize(
            Keys keys, double[] quantity, double[] price, double[] discount, double[] tax, double[] sums) {
        Arrays.fill(sums, 0);
        for (@Parallel int i = 0; i < price.length; i++) {
            if (keys.shipDate[i] <= CUTOFF) {
                int row = keys.group(i) * 6;
                double discounted = price[i] * (1 - discount[i]);
                Atomics.getAndAdd(sums, row, quantity[i]);
                Atomics.getAndAdd(sums, row + 1, price[i]);
                Atomics.getAndAdd(sums, row + 2, discounted);
                Atomics.getAndAdd(sums, row + 3, discounted * (1 + tax[i]));
                Atomics.getAndAdd(sums, row + 4, discount[i]);
                Atomics.getAndAdd(sums, row + 5, 1.0);
            }
        }
    }

    static long[] expected(Keys keys) {
        long[] total = IntStream.range(0, keys.shipDate.length)
                .parallel()
                .filter(i -> keys.shipDate[i] <= CUTOFF)
                .collect(
                        () -> new long[36],
                        (sums, i) -> {
                            int row = keys.group(i) * 6;
                            long price = LineItem.price(i), discounted = price * (100 - LineItem.discount(i));
                            sums[row] += LineItem.quantity(i);
                            sums[row + 1] += price;
                            sums[row + 2] += discounted;
                            sums[row + 3] += discounted * (100 + LineItem.tax(i));
                            sums[row + 4] += LineItem.discount(i);
                            sums[row + 5]++;
                        },
                        (a, b) -> Arrays.setAll(a, i -> a[i] + b[i]));
        Gen.digest(total[21]);
        return total;
    }

    static Job longs(boolean large) {
        int n = LineItem.rows(large);
        Keys keys = new Keys(n);
        long[] quantity = Gen.longs(n, LineItem::quantity), price = Gen.longs(n, LineItem::price);
        long[] discount = Gen.longs(n, LineItem::discount), tax = Gen.longs(n, LineItem::tax), sums = new long[36];
        return new Job(
                new TaskGraph("q1").task("scan", () -> summarize(keys, quantity, price, discount, tax, sums)),
                () -> Arrays.equals(sums, expected(keys)),
                sums);
    }

    static Job doubles(boolean large) {
        int n = LineItem.rows(large);
        Keys keys = new Keys(n);
        double[] quantity = Gen.doubles(n, LineItem::quantity), price = Gen.doubles(n, i -> LineItem.price(i) / 100.0);
        double[] discount = Gen.doubles(n, i -> LineItem.discount(i) / 100.0),
                tax = Gen.doubles(n, i -> LineItem.tax(i) / 100.0);
        double[] sums = new double[36], scale = {1, 1e2, 1e4, 1e6, 1e2, 1};
        return new Job(
                new TaskGraph("q1").task("scan", () -> summarize(keys, quantity, price, discount, tax, sums)),
                () -> {
                    long[] expected = expected(keys);
                    return Gen.all(36, i -> Gen.close(sums[i], expected[i] / scale[i % 6], 1e-8));
                },
                sums);
    }
}
