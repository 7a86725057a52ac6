package programs.data;

import programs.Job;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;

/** A stable merge sort of int keys with int values: each pair finds its place in the sibling run by binary search. */
final class SortPairs {
    record Pairs(int[] keys, int[] values) {
        Pairs(int n) {
            this(new int[n], new int[n]);
        }
    }

    static int countBefore(int[] keys, int from, int to, int key, boolean includeEqual) {
        int low = from, high = to;
        while (low < high) {
            int middle = low + high >>> 1;
            if (keys[middle] < key || includeEqual && keys[middle] == key) {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        return low - from;
    }

    static void merge(Pairs from, Pairs to, int width) {
        int n = from.keys.length;
        for (@Parallel int i = 0; i < n; i++) {
            int left = i & -2 * width, right = Math.min(left + width, n), key = from.keys[i];
            int place = i < right
                    ? i + countBefore(from.keys, right, Math.min(right + width, n), key, false)
                    : i - width + countBefore(from.keys, left, right, key, true);
            to.keys[place] = key;
            to.values[place] = from.values[i];
        }
    }

    /** Both sizes take an even number of merges, so the result is in {@code output}. */
    static void sort(Pairs input, Pairs output, Pairs scratch) {
        for (@Parallel int i = 0; i < input.keys.length; i++) {
            output.keys[i] = input.keys[i];
            output.values[i] = input.values[i];
        }
        Pairs from = output, to = scratch;
        for (int width = 1; width < input.keys.length; width *= 2) {
            merge(from, to, width);
            Pairs held = from;
            from = to;
            to = held;
        }
    }

    static Job job(boolean large) {
        int n = large ? 1 << 26 : 1 << 14;
        Pairs input = new Pairs(Gen.sortKeys(n), Gen.ints(n, i -> i)), output = new Pairs(n), scratch = new Pairs(n);
        int[] keys = output.keys, values = output.values;
        return new Job(
                new TaskGraph("pairs").task("sort", () -> sort(input, output, scratch)),
                () -> Gen.isSorted(input.keys, keys)
                        && Gen.all(
                                n,
                                i -> keys[i] == (int) (Gen.bits(1, values[i]) >> 32)
                                        && (i == 0 || keys[i - 1] < keys[i] || values[i - 1] < values[i])),
                keys,
                values);
    }
}
