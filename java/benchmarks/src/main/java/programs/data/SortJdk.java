package programs.data;

import java.util.Arrays;
import programs.Job;
import uk.ac.manchester.tornado.api.TaskGraph;

/** What a user tries first. */
final class SortJdk {
    static void sort(int[] input, int[] output) {
        System.arraycopy(input, 0, output, 0, input.length);
        Arrays.sort(output);
    }

    static Job job(boolean large) {
        int[] input = Gen.sortKeys(large ? 1 << 16 : 1 << 12), output = new int[input.length];
        return new Job(
                new TaskGraph("jdk").task("sort", () -> sort(input, output)),
                () -> Gen.isSorted(input, output),
                output);
    }
}
