package programs.data;

import java.util.Arrays;
import java.util.function.IntConsumer;
import java.util.function.IntPredicate;
import java.util.function.IntToDoubleFunction;
import java.util.function.IntToLongFunction;
import java.util.function.IntUnaryOperator;
import java.util.stream.IntStream;

/** Host-side test data, the same as programs/data.py makes, and comparisons. */
final class Gen {
    static long mix(long z) {
        z = (z ^ z >>> 30) * 0xbf58476d1ce4e5b9L;
        z = (z ^ z >>> 27) * 0x94d049bb133111ebL;
        return z ^ z >>> 31;
    }

    static long bits(int seed, long i) {
        return mix((((long) seed << 32) + i + 1) * 0x9e3779b97f4a7c15L);
    }

    static int below(int seed, long i, int bound) {
        return (int) ((bits(seed, i) >>> 32) * bound >>> 32);
    }

    /** Uniform in [-1, 1). */
    static float signed(int seed, long i) {
        return (bits(seed, i) >>> 40) * 0x1p-23f - 1;
    }

    static void each(int n, IntConsumer body) {
        IntStream.range(0, n).parallel().forEach(body);
    }

    static boolean all(int n, IntPredicate test) {
        return IntStream.range(0, n).parallel().allMatch(test);
    }

    static int[] ints(int n, IntUnaryOperator f) {
        int[] a = new int[n];
        Arrays.parallelSetAll(a, f);
        return a;
    }

    static long[] longs(int n, IntToLongFunction f) {
        long[] a = new long[n];
        Arrays.parallelSetAll(a, f);
        return a;
    }

    static double[] doubles(int n, IntToDoubleFunction f) {
        double[] a = new double[n];
        Arrays.parallelSetAll(a, f);
        return a;
    }

    static byte[] bytes(int n, IntUnaryOperator f) {
        byte[] a = new byte[n];
        each(n, i -> a[i] = (byte) f.applyAsInt(i));
        return a;
    }

    static float[] floats(int seed, int n, float scale) {
        float[] a = new float[n];
        each(n, i -> a[i] = signed(seed, i) * scale);
        return a;
    }

    static boolean close(double got, double expected, double tolerance) {
        return Math.abs(got - expected) <= tolerance * (1 + Math.abs(expected));
    }

    /** Whether {@code got} holds {@code expected} from {@code offset} on. */
    static boolean close(float[] got, int offset, float[] expected, double tolerance) {
        return all(expected.length, i -> close(got[offset + i], expected[i], tolerance));
    }

    /** A figure to compare by eye with what {@code programs/data.py --digest} prints. */
    static void digest(Object value) {
        System.err.println("# digest " + value);
    }

    static double sumOfMagnitudes(float[] a) {
        return IntStream.range(0, a.length)
                .parallel()
                .mapToDouble(i -> Math.abs(a[i]))
                .sum();
    }

    static int[] sortKeys(int n) {
        return ints(n, i -> (int) (bits(1, i) >> 32));
    }

    static boolean isSorted(int[] input, int[] output) {
        if (input.length <= 1 << 20) {
            return Arrays.equals(Arrays.stream(input).sorted().toArray(), output);
        }
        return all(output.length - 1, i -> output[i] <= output[i + 1])
                && Arrays.stream(input).parallel().mapToLong(Gen::mix).sum()
                        == Arrays.stream(output).parallel().mapToLong(Gen::mix).sum();
    }
}
