package programs;

import java.util.Arrays;
import java.util.Locale;
import java.util.function.IntToDoubleFunction;
import java.util.stream.IntStream;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;

/** Compares what a device computed with what the JVM computes. */
public final class Agreement {
    private Agreement() {}

    /**
     * Whether arrays of numbers agree. The tolerance is relative to an array's largest magnitude, and 0 means bit for bit.
     * Prints the checksum that a peer prints too.
     */
    public static boolean holds(String name, Object[] actual, Object[] expected, double tolerance) {
        double checksum = Arrays.stream(flat(actual[0])).map(x -> x * x).sum();
        System.err.printf(Locale.ROOT, "# %s checksum %.9e%n", name, checksum);
        return IntStream.range(0, actual.length)
                .allMatch(i -> agree(name + " result " + i, flat(actual[i]), flat(expected[i]), tolerance));
    }

    private static boolean agree(String what, double[] actual, double[] expected, double tolerance) {
        if (actual.length != expected.length) {
            System.err.println("# " + what + " has " + actual.length + " elements instead of " + expected.length);
            return false;
        }
        double allowed =
                tolerance * Arrays.stream(expected).map(Math::abs).max().orElse(0);
        for (int i = 0; i < expected.length; i++) {
            boolean isClose = tolerance == 0
                    ? Double.compare(actual[i], expected[i]) == 0
                    : Math.abs(actual[i] - expected[i]) <= allowed;
            if (!isClose) {
                System.err.println("# " + what + ", element " + i + ": " + actual[i] + " instead of " + expected[i]);
                return false;
            }
        }
        return true;
    }

    /** Widening loses no bits: the longs among the results are below 2^53. */
    private static double[] flat(Object result) {
        return switch (result) {
            case Object[] rows ->
                Arrays.stream(rows)
                        .flatMapToDouble(row -> Arrays.stream(flat(row)))
                        .toArray();
            case FloatArray a -> tabulate(a.getSize(), a::get);
            case IntArray a -> tabulate(a.getSize(), a::get);
            case double[] a -> a;
            case float[] a -> tabulate(a.length, i -> a[i]);
            case long[] a -> tabulate(a.length, i -> (double) a[i]);
            case int[] a -> tabulate(a.length, i -> a[i]);
            case byte[] a -> tabulate(a.length, i -> a[i]);
            default -> throw new IllegalArgumentException("unknown kind of result: " + result.getClass());
        };
    }

    private static double[] tabulate(int length, IntToDoubleFunction element) {
        return IntStream.range(0, length).mapToDouble(element).toArray();
    }
}
