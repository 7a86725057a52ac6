package spellings;

import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.annotations.Reduce;
import uk.ac.manchester.tornado.api.common.TornadoFunctions.Task;

/** The value of the orders of one season. */
final class Revenue {
    private final int[] day, quantity;
    private final double[] price;
    private final double[] total = new double[1];

    Revenue(boolean large) {
        int orders = large ? 20_000_000 : 5003;
        day = Inputs.ints(1, orders, 365);
        quantity = Inputs.ints(2, orders, 50);
        price = Inputs.doubles(3, orders);
    }

    Spelling loop() {
        Task task = () -> {
            @Reduce double sum = 0;
            for (@Parallel int i = 0; i < day.length; i++) {
                if (day[i] >= 90 && day[i] < 270) sum += price[i] * quantity[i];
            }
            total[0] = sum;
        };
        return new Spelling(task, total);
    }

    Spelling indices() {
        Task task = () -> total[0] = IntStream.range(0, day.length)
                .parallel()
                .filter(i -> day[i] >= 90 && day[i] < 270)
                .mapToDouble(i -> price[i] * quantity[i])
                .sum();
        return new Spelling(task, total);
    }

    private record Order(int day, int quantity, double price) {
        boolean isBetween(int first, int end) {
            return day >= first && day < end;
        }

        double value() {
            return price * quantity;
        }
    }

    private List<Order> orders() {
        List<Order> orders = new ArrayList<>();
        for (int i = 0; i < day.length; i++) orders.add(new Order(day[i], quantity[i], price[i]));
        return orders;
    }

    /** The host may replace any element of this list, so each execution has to read all its references. */
    Spelling records() {
        return ofOrders(orders());
    }

    Spelling unmodifiable() {
        return ofOrders(List.copyOf(orders()));
    }

    private Spelling ofOrders(List<Order> orders) {
        Task task = () -> total[0] = orders.parallelStream()
                .filter(order -> order.isBetween(90, 270))
                .map(Order::value)
                .reduce(0.0, Double::sum);
        return new Spelling(task, total);
    }
}
