package applications;

import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.enums.DataTransferMode;

/** Joins orders to products, totals them by customer, ranks customers into quintiles three ways, and reports by segment and region. */
final class CustomerSegments implements Problem {
    private static final int REGIONS = 8, SEGMENTS = 125;
    private final Orders orders;
    private final List<Product> products;
    private final int[] regions, lastDay, visits, spent, sorted, cuts = new int[12];
    private final long[] revenue = new long[SEGMENTS * REGIONS];
    private final int[] members = new int[SEGMENTS * REGIONS];

    private record Orders(int[] customer, int[] product, short[] day, byte[] quantity) {}

    private record Product(int cents, boolean giftCard) {}

    CustomerSegments(boolean large) {
        int rows = large ? 30_000_000 : 50_000, customers = large ? 1_000_000 : 2000;
        products = IntStream.range(0, 20_000)
                .mapToObj(p -> new Product(99 + Hash.below(1, p, 9900), p % 17 == 0))
                .toList();
        orders = new Orders(new int[rows], new int[rows], new short[rows], new byte[rows]);
        for (int i = 0; i < rows; i++) {
            orders.customer[i] = Hash.below(2, i, customers);
            orders.product[i] = Hash.below(3, i, products.size());
            orders.day[i] = (short) Hash.below(4, i, 1095);
            orders.quantity[i] = (byte) (1 + Hash.below(5, i, 5));
        }
        regions = IntStream.range(0, customers)
                .map(c -> Hash.below(6, c, REGIONS))
                .toArray();
        lastDay = new int[customers];
        visits = new int[customers];
        spent = new int[customers];
        sorted = new int[customers];
    }

    private void findCuts(int[] column, int measure) {
        System.arraycopy(column, 0, sorted, 0, column.length);
        Arrays.sort(sorted);
        for (int q = 0; q < 4; q++) cuts[4 * measure + q] = sorted[(q + 1) * (sorted.length / 5)];
    }

    private int quintile(int value, int measure) {
        int q = 0;
        while (q < 4 && value >= cuts[4 * measure + q]) q++;
        return q;
    }

    private void query() {
        Arrays.fill(lastDay, 0);
        Arrays.fill(visits, 0);
        Arrays.fill(spent, 0);
        for (@Parallel int i = 0; i < orders.customer.length; i++) {
            if (orders.day[i] < 365) continue;
            Product product = products.get(orders.product[i]);
            if (product.giftCard()) continue;
            int c = orders.customer[i];
            lastDay[c] = Math.max(lastDay[c], orders.day[i]);
            visits[c]++;
            spent[c] += product.cents() * orders.quantity[i];
        }
        findCuts(lastDay, 0);
        findCuts(visits, 1);
        findCuts(spent, 2);
        Arrays.fill(revenue, 0);
        Arrays.fill(members, 0);
        for (@Parallel int c = 0; c < regions.length; c++) {
            int segment = 25 * quintile(lastDay[c], 0) + 5 * quintile(visits[c], 1) + quintile(spent[c], 2);
            revenue[segment * REGIONS + regions[c]] += spent[c];
            members[segment * REGIONS + regions[c]]++;
        }
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.transferToDevice(DataTransferMode.FIRST_EXECUTION, orders, products, regions)
                .task("query", () -> query())
                .transferToHost(DataTransferMode.UNDER_DEMAND, revenue, members);
    }

    @Override
    public void onJvm() {
        query();
    }

    @Override
    public Object[] results() {
        return new Object[] {revenue, members};
    }

    @Override
    public double tolerance() {
        return 0;
    }
}
