package dev.updraft.kernel;

import java.util.Comparator;
import org.jspecify.annotations.Nullable;
import uk.ac.manchester.tornado.api.annotations.Parallel;

/**
 * What tasks run in place of the methods of {@link java.util.Arrays} that sort objects. It is a stable merge sort of
 * their positions, in which each result is found by a search of its own (Odeh and others' merge path).
 *
 * <p>The compiler finds a replacement by its name and descriptor.
 */
final class ObjectSort {
    private ObjectSort() {}

    static void sort(Object[] array) {
        sort(array, 0, array.length, null);
    }

    static void sort(Object[] array, int from, int to) {
        sort(array, from, to, null);
    }

    static <T> void sort(T[] array, @Nullable Comparator<? super T> comparator) {
        sort(array, 0, array.length, comparator);
    }

    @SuppressWarnings("unchecked")
    static <T> void sort(T[] array, int from, int to, @Nullable Comparator<? super T> comparator) {
        Comparator<? super T> checked = checked(array, from, to, comparator);
        T[] items = (T[]) new Object[to - from];
        for (@Parallel int i = 0; i < items.length; i++) {
            items[i] = array[from + i];
        }
        int[] order = orderOf(items, checked);
        for (@Parallel int i = 0; i < items.length; i++) {
            array[from + i] = items[order[i]];
        }
    }

    /** Checks the arguments of a sort, and gives its comparator. */
    @SuppressWarnings("unchecked")
    static <T> Comparator<? super T> checked(T[] array, int from, int to, @Nullable Comparator<? super T> comparator) {
        Bailout.unless(0 <= from && from <= to && to <= array.length, "it sorts a wrong range", "Correct the range.");
        return comparator == null ? (T a, T b) -> ((Comparable<T>) a).compareTo(b) : comparator;
    }

    private static <T> int[] orderOf(T[] items, Comparator<? super T> comparator) {
        int[] order = new int[items.length];
        int[] merged = new int[items.length];
        for (@Parallel int i = 0; i < items.length; i++) {
            order[i] = i;
        }
        int levels = Integer.SIZE - Integer.numberOfLeadingZeros(Math.max(items.length, 1) - 1);
        for (int level = 0; level < levels; level++) {
            for (@Parallel int i = 0; i < items.length; i++) {
                merged[i] = mergedAt(items, comparator, order, 1 << level, i);
            }
            System.arraycopy(merged, 0, order, 0, items.length);
        }
        requireOrder(items, comparator, order);
        return order;
    }

    /** What comes at a place once each two sorted runs of {@code order} have been merged. */
    private static <T> int mergedAt(T[] items, Comparator<? super T> comparator, int[] order, int run, int place) {
        int first = place & -2 * run;
        int second = first + Math.min(run, items.length - first);
        int end = second + Math.min(run, items.length - second);
        // With the first run's next item at x, the second's is at this less x.
        int sum = place + second;
        int low = Math.max(first, sum - end);
        int high = Math.min(place, second);
        while (low < high) {
            int middle = (low + high) >>> 1;
            if (comparator.compare(items[order[sum - middle - 1]], items[order[middle]]) < 0) {
                high = middle;
            } else {
                low = middle + 1;
            }
        }
        boolean takesSecond = low == second
                || (sum - low < end && comparator.compare(items[order[sum - low]], items[order[low]]) < 0);
        return order[takesSecond ? sum - low : low];
    }

    /** What a comparator that breaks its contract gives depends on the algorithm, so that is left to the JDK's. */
    private static <T> void requireOrder(T[] items, Comparator<? super T> comparator, int[] order) {
        int[] uses = new int[items.length];
        for (@Parallel int i = 0; i < items.length; i++) {
            uses[order[i]] = 1;
        }
        for (@Parallel int i = 0; i < items.length; i++) {
            boolean isInOrder = i == 0 || precedes(items, comparator, order[i - 1], order[i]);
            requireConsistent(isInOrder && uses[i] == 1);
        }
    }

    static void requireConsistent(boolean holds) {
        Bailout.unless(
                holds,
                "it sorts with a comparator that is no consistent order",
                "Use Comparator.comparing or Double.compare, which give 0 for equal keys and place NaN.");
    }

    static <T> boolean precedes(T[] items, Comparator<? super T> comparator, int one, int other) {
        int forwards = comparator.compare(items[one], items[other]);
        int backwards = comparator.compare(items[other], items[one]);
        return forwards == 0 ? backwards == 0 && one < other : forwards < 0 && backwards > 0;
    }
}
