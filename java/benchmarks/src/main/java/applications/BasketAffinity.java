package applications;

import dev.updraft.algorithms.Sort;
import java.util.Arrays;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.enums.DataTransferMode;

/** Which categories sell together: pair counts over till receipts, each category's partners by lift, and missed sales by store. */
final class BasketAffinity implements Problem {
    private static final int CATEGORIES = 1000, PRODUCTS = 50_000, STORES = 400, PARTNERS = 5, MIN_SUPPORT = 3;

    private final int baskets;
    private final int[] start, product, category = new int[PRODUCTS], cents = new int[PRODUCTS];
    private final short[] store;
    private final byte[] quantity;
    private final int[] support = new int[CATEGORIES], together = new int[CATEGORIES * CATEGORIES];
    private final long[] revenue = new long[CATEGORIES], missed = new long[STORES];
    private final float[] lift = new float[CATEGORIES * CATEGORIES], bestLift = new float[CATEGORIES * PARTNERS];
    private final int[] partners = new int[CATEGORIES * PARTNERS];

    BasketAffinity(boolean large) {
        baskets = large ? 2_000_000 : 10_000;
        start = new int[baskets + 1];
        store = new short[baskets];
        for (int b = 0; b < baskets; b++) {
            start[b + 1] = start[b] + 1 + Hash.below(1, b, 1 + Hash.below(2, b, 20));
            store[b] = (short) Hash.below(3, b, STORES);
        }
        product = new int[start[baskets]];
        quantity = new byte[product.length];
        for (int i = 0; i < product.length; i++) {
            product[i] = Hash.below(4, i, 1 + Hash.below(5, i, PRODUCTS));
            quantity[i] = (byte) Hash.below(6, i, 8);
        }
        Arrays.setAll(category, p -> (p / 50 + Hash.below(7, p, 4)) % CATEGORIES);
        Arrays.setAll(cents, p -> 49 + Hash.below(8, p, 2000));
    }

    /** Whether any of these lines sold something of the category. A voided line has no quantity. */
    private boolean sold(int from, int to, int wanted) {
        for (int i = from; i < to; i++) {
            if (quantity[i] > 0 && category[product[i]] == wanted) return true;
        }
        return false;
    }

    private void count() {
        Arrays.fill(support, 0);
        Arrays.fill(together, 0);
        Arrays.fill(revenue, 0);
        for (@Parallel int b = 0; b < baskets; b++) {
            int[] distinct = new int[start[b + 1] - start[b]];
            int found = 0;
            for (int i = start[b]; i < start[b + 1]; i++) {
                if (quantity[i] == 0) continue;
                int c = category[product[i]];
                revenue[c] += quantity[i] * cents[product[i]];
                if (!sold(start[b], i, c)) distinct[found++] = c;
            }
            for (int i = 0; i < found; i++) {
                support[distinct[i]]++;
                for (int j = 0; j < i; j++) together[pair(distinct[i], distinct[j])]++;
            }
        }
    }

    private static int pair(int a, int b) {
        return Math.min(a, b) * CATEGORIES + Math.max(a, b);
    }

    private void analyse() {
        count();
        for (@Parallel int a = 0; a < CATEGORIES; a++) {
            for (@Parallel int b = 0; b < CATEGORIES; b++) {
                int both = together[pair(a, b)];
                lift[a * CATEGORIES + b] =
                        both < MIN_SUPPORT ? 0 : (float) both * baskets / ((float) support[a] * support[b]);
            }
        }
        Sort.top(lift, CATEGORIES, PARTNERS, bestLift, partners);
        Arrays.fill(missed, 0);
        for (@Parallel int b = 0; b < baskets; b++) {
            for (int i = start[b]; i < start[b + 1]; i++) {
                int best = category[product[i]] * PARTNERS, partner = partners[best];
                if (quantity[i] > 0 && bestLift[best] > 1 && !sold(start[b], start[b + 1], partner)) {
                    missed[store[b]] += revenue[partner] / support[partner];
                }
            }
        }
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.transferToDevice(
                        DataTransferMode.FIRST_EXECUTION, start, product, category, cents, store, quantity)
                .task("analyse", () -> analyse())
                .transferToHost(DataTransferMode.UNDER_DEMAND, missed, bestLift, partners);
    }

    @Override
    public void onJvm() {
        analyse();
    }

    @Override
    public Object[] results() {
        return new Object[] {missed, bestLift, partners};
    }

    @Override
    public double tolerance() {
        return 0;
    }
}
