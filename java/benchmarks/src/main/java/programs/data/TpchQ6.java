package programs.data;

import java.util.stream.IntStream;
import programs.Job;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.annotations.Reduce;

/** TPC-H query 6: a filtered sum of products. */
final class TpchQ6 {
    static void revenue(int[] shipDate, long[] quantity, long[] price, long[] discount, long[] result) {
        long revenue = 0;
        for (@Parallel int i = 0; i < shipDate.length; i++) {
            if (shipDate[i] >= 730 && shipDate[i] < 1095 && discount[i] >= 5 && discount[i] <= 7 && quantity[i] < 24) {
                revenue += price[i] * discount[i];
            }
        }
        result[0] = revenue;
    }

    static void revenue(int[] shipDate, double[] quantity, double[] price, double[] discount, @Reduce double[] result) {
        for (@Parallel int i = 0; i < shipDate.length; i++) {
            if (shipDate[i] >= 730
                    && shipDate[i] < 1095
                    && discount[i] >= 0.045
                    && discount[i] <= 0.075
                    && quantity[i] < 24) {
                result[0] += price[i] * discount[i];
            }
        }
    }

    static long expected(int n) {
        long revenue = IntStream.range(0, n)
                .parallel()
                .filter(i -> LineItem.shipDate(i) / 365 == 2
                        && Math.abs(LineItem.discount(i) - 6) <= 1
                        && LineItem.quantity(i) < 24)
                .mapToLong(i -> (long) LineItem.price(i) * LineItem.discount(i))
                .sum();
        Gen.digest(revenue);
        return revenue;
    }

    static Job longs(boolean large) {
        int n = LineItem.rows(large);
        int[] shipDate = Gen.ints(n, LineItem::shipDate);
        long[] quantity = Gen.longs(n, LineItem::quantity),
                price = Gen.longs(n, LineItem::price),
                discount = Gen.longs(n, LineItem::discount);
        long[] result = new long[1];
        return new Job(
                new TaskGraph("q6").task("scan", () -> revenue(shipDate, quantity, price, discount, result)),
                () -> result[0] == expected(n),
                result);
    }

    static Job doubles(boolean large) {
        int n = LineItem.rows(large);
        int[] shipDate = Gen.ints(n, LineItem::shipDate);
        double[] quantity = Gen.doubles(n, LineItem::quantity), price = Gen.doubles(n, i -> LineItem.price(i) / 100.0);
        double[] discount = Gen.doubles(n, i -> LineItem.discount(i) / 100.0), result = new double[1];
        return new Job(
                new TaskGraph("q6").task("scan", () -> revenue(shipDate, quantity, price, discount, result)),
                () -> Gen.close(result[0], expected(n) / 1e4, 1e-9),
                result);
    }
}
