package programs.data;

import programs.Job;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;

/** A least-significant-digit radix sort, parallel over chunks, as one would write it for many cores. */
final class SortRadix {
    static final int CHUNK = 2048;

    static int digit(int key, int shift) {
        return (key ^ Integer.MIN_VALUE) >>> shift & 255;
    }

    static void pass(int[] from, int[] to, int[] offsets, int shift) {
        int chunks = from.length / CHUNK;
        for (@Parallel int c = 0; c < chunks; c++) {
            int[] counts = new int[256];
            for (int i = c * CHUNK; i < (c + 1) * CHUNK; i++) {
                counts[digit(from[i], shift)]++;
            }
            for (int d = 0; d < 256; d++) {
                offsets[d * chunks + c] = counts[d];
            }
        }
        int total = 0;
        for (int i = 0; i < offsets.length; i++) {
            int count = offsets[i];
            offsets[i] = total;
            total += count;
        }
        for (@Parallel int c = 0; c < chunks; c++) {
            for (int i = c * CHUNK; i < (c + 1) * CHUNK; i++) {
                to[offsets[digit(from[i], shift) * chunks + c]++] = from[i];
            }
        }
    }

    static void sort(int[] input, int[] output, int[] scratch, int[] offsets) {
        pass(input, scratch, offsets, 0);
        pass(scratch, output, offsets, 8);
        pass(output, scratch, offsets, 16);
        pass(scratch, output, offsets, 24);
    }

    static Job job(boolean large) {
        int n = large ? 1 << 26 : 1 << 18;
        int[] input = Gen.sortKeys(n), output = new int[n], scratch = new int[n], offsets = new int[n / CHUNK * 256];
        return new Job(
                new TaskGraph("radix").task("sort", () -> sort(input, output, scratch, offsets)),
                () -> Gen.isSorted(input, output),
                output);
    }
}
