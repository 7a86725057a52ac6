package applications;

import dev.updraft.algorithms.Sort;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.enums.DataTransferMode;

/** Gives scarce stock to order lines by priority and then by age, and reports each region's losses and full orders. */
final class StockAllocation implements Problem {
    private static final int PRIORITIES = 4, REGIONS = 50;

    record Order(int region, int priority) {}

    record Line(int order, int product, int quantity) {}

    private final List<Order> orders;
    private final List<Line> lines;
    private final int[] stock, cents, keys, queue, granted, complete = new int[REGIONS];
    private final boolean[] incomplete;
    private final long[] lostCents = new long[REGIONS];

    StockAllocation(boolean large) {
        int count = large ? 4_000_000 : 6000, products = count / 40;
        orders = IntStream.range(0, count / 4)
                .mapToObj(o -> new Order(Hash.below(1, o, REGIONS), Hash.below(2, o, PRIORITIES)))
                .toList();
        lines = IntStream.range(0, count)
                .mapToObj(i -> new Line(Hash.below(3, i, count / 4), popular(i, products), 1 + Hash.below(6, i, 9)))
                .toList();
        stock = IntStream.range(0, products).map(p -> Hash.below(7, p, 900)).toArray();
        cents = IntStream.range(0, products)
                .map(p -> 99 + Hash.below(8, p, 9900))
                .toArray();
        keys = new int[count];
        queue = new int[count];
        granted = new int[count];
        incomplete = new boolean[orders.size()];
    }

    private static int popular(int line, int products) {
        return (int) ((long) Hash.below(4, line, products) * Hash.below(5, line, products) / products);
    }

    private void rank() {
        for (@Parallel int i = 0; i < keys.length; i++) {
            Line line = lines.get(i);
            keys[i] = line.product() * PRIORITIES + orders.get(line.order()).priority();
        }
        Sort.indices(keys, queue);
    }

    private void serve() {
        int product = -1, wanted = 0;
        for (int i : queue) {
            Line line = lines.get(i);
            if (line.product() != product) wanted = 0;
            product = line.product();
            granted[i] = Math.clamp(stock[product] - wanted, 0, line.quantity());
            wanted += line.quantity();
        }
    }

    private void report() {
        Arrays.fill(incomplete, false);
        Arrays.fill(lostCents, 0);
        Arrays.fill(complete, 0);
        for (@Parallel int i = 0; i < granted.length; i++) {
            Line line = lines.get(i);
            int missing = line.quantity() - granted[i];
            if (missing > 0) {
                incomplete[line.order()] = true;
                lostCents[orders.get(line.order()).region()] += (long) missing * cents[line.product()];
            }
        }
        for (@Parallel int o = 0; o < incomplete.length; o++) {
            if (!incomplete[o]) complete[orders.get(o).region()]++;
        }
    }

    private void allocate() {
        rank();
        serve();
        report();
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.transferToDevice(DataTransferMode.FIRST_EXECUTION, lines, orders, stock, cents)
                .task("allocate", () -> allocate())
                .transferToHost(DataTransferMode.UNDER_DEMAND, granted, lostCents, complete);
    }

    @Override
    public void onJvm() {
        allocate();
    }

    @Override
    public Object[] results() {
        return new Object[] {granted, lostCents, complete};
    }

    @Override
    public double tolerance() {
        return 0;
    }
}
