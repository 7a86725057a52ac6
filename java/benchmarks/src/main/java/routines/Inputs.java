package routines;

import java.util.Arrays;
import java.util.function.IntPredicate;
import java.util.stream.IntStream;
import uk.ac.manchester.tornado.api.annotations.Parallel;

/** Seeded inputs, and the copies that restore them. */
final class Inputs {
    private Inputs() {}

    static long mix(long value) {
        long z = (value + 1) * 0x9e3779b97f4a7c15L;
        z = (z ^ (z >>> 30)) * 0xbf58476d1ce4e5b9L;
        return z ^ (z >>> 31);
    }

    static int[] ints(int n) {
        int[] values = new int[n];
        Arrays.parallelSetAll(values, i -> (int) (mix(i) >> 32));
        return values;
    }

    /** Uniform from -1 to 1. */
    static double[] doubles(int seed, int n) {
        double[] values = new double[n];
        Arrays.parallelSetAll(values, i -> (double) mix(((long) seed << 32) + i) * 0x1p-63);
        return values;
    }

    static boolean all(int n, IntPredicate test) {
        return IntStream.range(0, n).parallel().allMatch(test);
    }

    /** Tests the first and last of n indices, and some between. */
    static boolean sampled(int n, IntPredicate test) {
        return test.test(0) && test.test(n - 1) && all(500, k -> test.test(Math.floorMod(mix(k), n)));
    }

    static void copy(int[] from, int[] to) {
        for (@Parallel int i = 0; i < from.length; i++) {
            to[i] = from[i];
        }
    }

    static void copy(double[] from, double[] to) {
        for (@Parallel int i = 0; i < from.length; i++) {
            to[i] = from[i];
        }
    }
}
