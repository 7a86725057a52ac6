package programs.data;

import programs.Job;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;

/** The shortest parallel sort: a bitonic network on a power of two of ints. */
final class SortBitonic {
    static void sort(int[] input, int[] a) {
        for (@Parallel int i = 0; i < a.length; i++) {
            a[i] = input[i];
        }
        for (int run = 2; run <= a.length; run *= 2) {
            for (int gap = run / 2; gap > 0; gap /= 2) {
                for (@Parallel int i = 0; i < a.length; i++) {
                    int partner = i ^ gap;
                    if (partner > i && a[i] > a[partner] == ((i & run) == 0)) {
                        int held = a[i];
                        a[i] = a[partner];
                        a[partner] = held;
                    }
                }
            }
        }
    }

    static Job job(boolean large) {
        int[] input = Gen.sortKeys(large ? 1 << 26 : 1 << 14), output = new int[input.length];
        return new Job(
                new TaskGraph("bitonic").task("sort", () -> sort(input, output)),
                () -> Gen.isSorted(input, output),
                output);
    }
}
