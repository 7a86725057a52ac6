package dev.updraft.kernel;

import java.util.Comparator;
import org.jspecify.annotations.Nullable;

/**
 * What one thread runs in place of the methods of {@link java.util.Arrays} that sort objects: a binary insertion sort
 * that starts after the first sorted run. The JDK does the same for a few objects, whatever the comparator.
 *
 * <p>The compiler finds a replacement by its name and descriptor.
 */
final class InsertionSort {
    /** From this length on the JDK merges, and a comparator that breaks its contract may give another order. */
    private static final int MERGED = 32;

    private InsertionSort() {}

    static void sort(Object[] array) {
        sort(array, 0, array.length, null);
    }

    static void sort(Object[] array, int from, int to) {
        sort(array, from, to, null);
    }

    static <T> void sort(T[] array, @Nullable Comparator<? super T> comparator) {
        sort(array, 0, array.length, comparator);
    }

    static <T> void sort(T[] array, int from, int to, @Nullable Comparator<? super T> comparator) {
        Comparator<? super T> order = ObjectSort.checked(array, from, to, comparator);
        for (int next = sortFirstRun(array, from, to, order); next < to; next++) {
            T item = array[next];
            int low = from;
            int high = next;
            while (low < high) {
                int middle = (low + high) >>> 1;
                if (order.compare(item, array[middle]) < 0) {
                    high = middle;
                } else {
                    low = middle + 1;
                }
            }
            for (int at = next; at > low; at--) {
                array[at] = array[at - 1];
            }
            array[low] = item;
        }
        for (int at = to - from < MERGED ? to : from + 1; at < to; at++) {
            ObjectSort.requireConsistent(ObjectSort.precedes(array, order, at - 1, at));
        }
    }

    /** Returns the end of the first run that rises, or that falls and has been reversed. */
    private static <T> int sortFirstRun(T[] array, int from, int to, Comparator<? super T> order) {
        boolean falls = false;
        int end = from + 1;
        for (; end < to; end++) {
            boolean isLess = order.compare(array[end], array[end - 1]) < 0;
            if (end > from + 1 && isLess != falls) {
                break;
            }
            falls = isLess;
        }
        for (int low = from, high = end - 1; falls && low < high; low++, high--) {
            T item = array[low];
            array[low] = array[high];
            array[high] = item;
        }
        return end;
    }
}
