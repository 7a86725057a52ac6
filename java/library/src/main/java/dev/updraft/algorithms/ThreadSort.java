package dev.updraft.algorithms;

/** Sorts in place on one thread, with no stack and little code. */
final class ThreadSort {
    static final int LONGEST_NETWORK = 32;

    private ThreadSort() {}

    /** Sorts a column whose length is a constant. */
    static void byNetwork(Column column) {
        byNetwork(column, column.length());
    }

    /** Batcher's merge exchange (Knuth's algorithm 5.2.2M) in {@code n} registers, a constant. Spare ones sort last. */
    private static void byNetwork(Column column, int n) {
        Order order = Order.of(column, false);
        Column keys = column.registers(n);
        for (int i = 0; Jit.constant(i) < n; i++) {
            keys.set(i, order.key(i < column.length() ? column.get(i) : order.last()));
        }
        int top = n < 2 ? 0 : Integer.highestOneBit(n - 1);
        for (int p = top; Jit.constant(p) > 0; p /= 2) {
            exchange(order, keys, p, 0, p);
            for (int q = top; Jit.constant(q) > p; q /= 2) {
                exchange(order, keys, p, p, q - p);
            }
        }
        for (int i = 0; Jit.constant(i) < n; i++) {
            if (i < column.length()) {
                column.set(i, order.raw(keys.get(i)));
            }
        }
    }

    private static void exchange(Order order, Column keys, int bit, int wanted, int distance) {
        for (int i = 0; Jit.constant(i) < keys.length() - distance; i++) {
            if ((i & bit) == wanted) {
                long a = keys.get(i);
                long b = keys.get(i + distance);
                keys.set(i, order.min(a, b));
                keys.set(i + distance, order.max(a, b));
            }
        }
    }

    static void sort(Records records) {
        if (records.values() != null) {
            byInsertion(records, 0, records.length(), Long.MAX_VALUE);
        } else if (Jit.isGpu() && records.length() <= LONGEST_NETWORK) {
            // Neighbouring threads take the same steps in a network, whatever their keys and their lengths.
            byNetwork(records.keys(), LONGEST_NETWORK);
        } else {
            byHeap(records.keys(), records.order());
        }
    }

    /** Heapsort, as one loop that first builds the heap and then empties it. */
    private static void byHeap(Column keys, Order order) {
        int unbuilt = keys.length() / 2;
        for (int size = keys.length(); size > 1; ) {
            long sinking;
            if (unbuilt > 0) {
                sinking = keys.get(--unbuilt);
            } else {
                sinking = keys.get(--size);
                keys.set(size, keys.get(0));
            }
            int hole = unbuilt;
            while (hole < size / 2) {
                int child = 2 * hole + 1;
                child += order.key(keys.get(Math.min(child + 1, size - 1))) > order.key(keys.get(child)) ? 1 : 0;
                if (order.key(keys.get(child)) <= order.key(sinking)) {
                    break;
                }
                keys.set(hole, keys.get(child));
                hole = child;
            }
            keys.set(hole, sinking);
        }
    }

    /** Sorts a range stably and returns true, unless that takes over {@code patience} moves. */
    static boolean byInsertion(Records records, int from, int to, long patience) {
        Column keys = records.keys();
        Order order = records.order();
        long moves = 0;
        for (int next = from + 1; next < to && moves <= patience; next++) {
            long raw = keys.get(next);
            long value = records.value(next);
            int at = next;
            for (; at > from && order.key(keys.get(at - 1)) > order.key(raw); at--) {
                records.set(at, keys.get(at - 1), records.value(at - 1));
            }
            records.set(at, raw, value);
            moves += next - at;
        }
        return moves <= patience;
    }
}
