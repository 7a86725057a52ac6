package dev.updraft.algorithms;

/** Sorts in place on one thread, with no stack and little code. */
final class ThreadSort {
    static final int LONGEST_NETWORK = 32;

    /** The most keys for which the extra comparisons of a bitonic sort pay on a GPU. */
    private static final int LONGEST_BITONIC = 4096;

    /** The levels of a bitonic merge that one pass takes in registers. */
    private static final int LEVELS = 4;

    private ThreadSort() {}

    /** Sorts a column whose length is a constant. */
    static void byNetwork(Column column) {
        byNetwork(column, 0, column.length());
    }

    /** Batcher's merge exchange (Knuth's algorithm 5.2.2M) in {@code n} registers, a constant. Spare ones sort last. */
    private static void byNetwork(Column column, int from, int n) {
        Order order = Order.of(column, false);
        Column keys = column.registers(n);
        for (int i = 0; Jit.constant(i) < n; i++) {
            keys.set(i, keyAt(column, order, from + i));
        }
        int top = n < 2 ? 0 : Integer.highestOneBit(n - 1);
        for (int p = top; Jit.constant(p) > 0; p /= 2) {
            exchange(order, keys, p, 0, p);
            for (int q = top; Jit.constant(q) > p; q /= 2) {
                exchange(order, keys, p, p, q - p);
            }
        }
        for (int i = 0; Jit.constant(i) < n; i++) {
            put(column, order, from + i, keys.get(i));
        }
    }

    private static long keyAt(Column column, Order order, int index) {
        return order.key(index < column.length() ? column.get(index) : order.last());
    }

    private static void put(Column column, Order order, int index, long key) {
        if (index < column.length()) {
            column.set(index, order.raw(key));
        }
    }

    /** Sorts short blocks by a network, and joins them by Batcher's bitonic merges. */
    private static void byMerges(Column column) {
        for (int from = 0; from < column.length(); from += LONGEST_NETWORK) {
            byNetwork(column, from, LONGEST_NETWORK);
        }
        int half = LONGEST_NETWORK;
        int distance = half;
        while (half < column.length()) {
            // The last pass of a merge may repeat some levels, which changes nothing.
            merge(column, Math.max(distance >> (LEVELS - 1), 1), distance == half ? half - 1 : 0);
            distance >>= LEVELS;
            if (distance == 0) {
                half *= 2;
                distance = half;
            }
        }
    }

    /**
     * Takes the levels of a merge whose distances end in {@code stride}. The first level of a merge compares a run with
     * the next one reversed, by flipping the bits of {@code mirror} in its indices.
     */
    private static void merge(Column column, int stride, int mirror) {
        Order order = Order.of(column, false);
        int count = 1 << LEVELS;
        int between = (count - 1) * stride;
        for (int first = 0; first < column.length(); first = ((first | between) + 1) & ~between) {
            Column keys = column.registers(count);
            for (int i = 0; Jit.constant(i) < count; i++) {
                keys.set(i, keyAt(column, order, (first + i * stride) ^ (i < count / 2 ? 0 : mirror)));
            }
            for (int bit = count / 2; Jit.constant(bit) > 0; bit /= 2) {
                exchange(order, keys, bit, 0, bit);
            }
            for (int i = 0; Jit.constant(i) < count; i++) {
                put(column, order, (first + i * stride) ^ (i < count / 2 ? 0 : mirror & (stride - 1)), keys.get(i));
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
            byNetwork(records.keys(), 0, LONGEST_NETWORK);
        } else if (Jit.isGpu() && records.length() <= LONGEST_BITONIC) {
            byMerges(records.keys());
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
