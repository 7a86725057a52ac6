package dev.updraft.device;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import dev.updraft.Updraft;
import dev.updraft.algorithms.Sort;
import java.util.Arrays;
import java.util.Comparator;
import java.util.Random;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.types.arrays.DoubleArray;

/** Sorting and selection agree with the JDK, at lengths that reach each form of the routines. */
final class SortTest {
    private static final int[] LENGTHS = {0, 1, 77, 1500, 17_011};

    /** Too many keys for one core's cache. */
    private static final int LONG = 140_001;

    private static final double[] EDGES = {
        Double.NaN, Double.longBitsToDouble(-1), 0.0, -0.0, Double.POSITIVE_INFINITY, Double.NEGATIVE_INFINITY, 1e-42
    };

    private final Random random = new Random(20);

    /** Numbers with ties and edge cases among them. */
    private double[] doubles(int n) {
        return IntStream.range(0, n)
                .mapToDouble(i -> switch (random.nextInt(4)) {
                    case 0 -> EDGES[random.nextInt(EDGES.length)];
                    case 1 -> random.nextInt(-5, 5);
                    default -> random.nextGaussian() * 1e3;
                })
                .toArray();
    }

    private float[] floats(int n) {
        double[] wide = doubles(n);
        float[] narrow = new float[n];
        IntStream.range(0, n).forEach(i -> narrow[i] = (float) wide[i]);
        return narrow;
    }

    private static int[] stableOrder(int n, Comparator<Integer> order) {
        return IntStream.range(0, n).boxed().sorted(order).mapToInt(i -> i).toArray();
    }

    @Test
    void theJdksSortWorksAtEveryLength() {
        for (int n : LENGTHS) {
            int[] keys = random.ints(n).toArray();
            int[] expected = Arrays.stream(keys).sorted().toArray();
            int[] direct = keys.clone();
            Sort.sort(direct);
            Updraft.run(() -> Arrays.parallelSort(keys));
            assertArrayEquals(expected, keys);
            assertArrayEquals(expected, direct);
        }
    }

    @Test
    void crowdedKeysAndOutliersSort() {
        // Each key has a few bits at the top and a few at the bottom, in ever more places.
        for (int shift : new int[] {0, 9, 20, 31}) {
            int[] keys = random.ints(LONG)
                    .map(key -> (key >> 29 << shift) + (key & 0xfff))
                    .toArray();
            keys[1] = Integer.MIN_VALUE;
            keys[2] = Integer.MAX_VALUE;
            int[] expected = stableOrder(keys.length, Comparator.comparingInt(i -> keys[i]));
            int[] direct = new int[keys.length];
            Sort.indices(keys, direct);
            assertArrayEquals(expected, direct);
            int[] sorted = Arrays.stream(keys).sorted().toArray();
            Updraft.run(() -> Arrays.parallelSort(keys));
            assertArrayEquals(sorted, keys);
        }
    }

    @Test
    void aRangeOfOffHeapDoublesSortsInJavasOrder() {
        double[] expected = doubles(5000);
        DoubleArray keys = DoubleArray.fromArray(expected);
        Arrays.sort(expected, 3, 4990);
        Updraft.run(() -> Sort.sort(keys, 3, keys.getSize() - 10));
        assertArrayEquals(expected, keys.toHeapArray());
    }

    @Test
    void narrowTypesSort() {
        byte[] bytes = new byte[2500];
        random.nextBytes(bytes);
        char[] chars = new char[bytes.length];
        short[] shorts = new short[300];
        IntStream.range(0, chars.length).forEach(i -> chars[i] = (char) random.nextInt());
        IntStream.range(0, shorts.length).forEach(i -> shorts[i] = (short) random.nextInt());
        Object[] expected = {bytes.clone(), chars.clone(), shorts.clone()};
        Arrays.sort((byte[]) expected[0]);
        Arrays.sort((char[]) expected[1]);
        Arrays.sort((short[]) expected[2]);
        Updraft.run(() -> {
            Arrays.sort(bytes);
            Arrays.sort(chars);
            Arrays.sort(shorts);
        });
        assertArrayEquals(expected, new Object[] {bytes, chars, shorts});
    }

    @Test
    void equalKeysKeepTheirOrder() {
        for (int n : new int[] {0, 90, 9001, LONG}) {
            float[] keys = floats(n);
            int[] indices = new int[n];
            Updraft.run(() -> Sort.indices(keys, indices));
            assertArrayEquals(stableOrder(n, (a, b) -> Float.compare(keys[a], keys[b])), indices);
        }
    }

    @ParameterizedTest
    @ValueSource(ints = {2500, LONG})
    void wideValuesMoveWithWideKeys(int n) {
        long[] keys = random.longs(n).map(key -> key & ((-1L << 54) | 3)).toArray();
        double[] values = IntStream.range(0, keys.length).asDoubleStream().toArray();
        int[] expected = stableOrder(keys.length, Comparator.comparingLong(i -> keys[i]));
        long[] sorted = Arrays.stream(keys).sorted().toArray();
        Updraft.run(() -> Sort.byKey(keys, values));
        assertArrayEquals(sorted, keys);
        assertArrayEquals(Arrays.stream(expected).asDoubleStream().toArray(), values);
    }

    @Test
    void onlyTheDeviceNeedKnowTheLength() {
        int[] keys = random.ints(8000).toArray();
        int[] count = {7001};
        int[] expected = keys.clone();
        Arrays.sort(expected, 0, count[0]);
        Updraft.run(() -> Arrays.sort(keys, 0, count[0]));
        assertArrayEquals(expected, keys);
    }

    @Test
    void rowsAndSegmentsSortOnTheirOwn() {
        int[] rows = random.ints(41 * 70).toArray();
        int[] inThreads = rows.clone();
        int[] segments = rows.clone();
        int[] offsets = {0, 0, 1, 900, 900, 2869, rows.length};
        int[] expectedRows = rows.clone();
        int[] expectedSegments = rows.clone();
        IntStream.range(0, 70).forEach(row -> Arrays.sort(expectedRows, 41 * row, 41 * row + 41));
        IntStream.range(1, offsets.length).forEach(s -> Arrays.sort(expectedSegments, offsets[s - 1], offsets[s]));
        Updraft.run(() -> {
            Sort.rows(rows, 41);
            Sort.segments(segments, offsets);
            for (@Parallel int row = 0; row < 70; row++) {
                Arrays.sort(inThreads, 41 * row, 41 * row + 41);
            }
        });
        assertArrayEquals(expectedRows, rows);
        assertArrayEquals(expectedRows, inThreads);
        assertArrayEquals(expectedSegments, segments);
    }

    @Test
    void eachThreadSortsAnArrayOfItsOwnLength() {
        int[] lengths = {0, 1, 32, 33, 47, 64, 65, 129, 256, 257, 513};
        double[] keys = doubles(513 * lengths.length);
        double[] expected = keys.clone();
        IntStream.range(0, lengths.length).forEach(row -> Arrays.sort(expected, 513 * row, 513 * row + lengths[row]));
        Updraft.run(() -> {
            for (@Parallel int row = 0; row < lengths.length; row++) {
                double[] own = Arrays.copyOfRange(keys, 513 * row, 513 * row + 513);
                Arrays.sort(own, 0, lengths[row]);
                System.arraycopy(own, 0, keys, 513 * row, 513);
            }
        });
        assertArrayEquals(expected, keys);
    }

    @Test
    void longRowsSortOnTheirOwn() {
        int length = 6200;
        float[] keys = floats(2 * length);
        float[] expected = keys.clone();
        Arrays.sort(expected, 0, length);
        Arrays.sort(expected, length, 2 * length);
        Updraft.run(() -> Sort.rows(keys, length));
        assertArrayEquals(expected, keys);
    }

    @Test
    void selectionFindsWhatASortWouldPutThere() {
        float[] values = floats(17_000);
        float[] sorted = values.clone();
        Arrays.sort(sorted);
        float[] found = new float[1];
        for (int rank : new int[] {0, 5000, 8500, values.length - 1}) {
            Updraft.run(() -> found[0] = Sort.select(values, rank));
            assertEquals(sorted[rank], found[0]);
        }
        assertEquals(Long.MIN_VALUE, Sort.select(new long[] {4, Long.MAX_VALUE, Long.MIN_VALUE}, 0));
        assertEquals('\uffff', Sort.select(new char[] {'\uffff', 'a'}, 1));
    }

    @Test
    void theTopOfEachRowComesGreatestFirst() {
        for (int[] shape : new int[][] {{3, 1, 1}, {2, 3001, 10}, {1, 2500, 900}, {2, 1100, 1030}, {2, 5, 0}}) {
            int length = shape[1];
            int k = shape[2];
            float[] values = floats(shape[0] * length);
            float[] greatest = new float[shape[0] * k];
            int[] indices = new int[greatest.length];
            Updraft.run(() -> Sort.top(values, length, k, greatest, indices));
            for (int row = 0; row < shape[0]; row++) {
                int first = row * length;
                int[] expected = stableOrder(length, (a, b) -> Float.compare(values[first + b], values[first + a]));
                for (int i = 0; i < k; i++) {
                    assertEquals(expected[i], indices[row * k + i]);
                    assertEquals(values[first + expected[i]], greatest[row * k + i]);
                }
            }
        }
    }

    @Test
    void theTopOfARisingRowKeepsChanging() {
        long[] values = LongStream.range(0, 70_000).map(i -> i / 2).toArray();
        int[] indices = new int[400];
        Sort.top(values, values.length, indices.length, new long[indices.length], indices);
        assertArrayEquals(
                IntStream.range(0, indices.length).map(i -> (69_999 - i) ^ 1).toArray(), indices);
    }

    @Test
    void badInputIsNamedAndChangesNothing() {
        int[] keys = {3, 2, 1};
        int[] offsets = {0, 4, 3};
        int[] two = new int[2];
        assertRejects("values has 2 elements, but must have 3", () -> Sort.byKey(keys, two));
        assertRejects("keys and values must be different arrays", () -> Sort.byKey(keys, keys));
        assertRejects("offsets must rise from 0 to 3, but offsets[2] is 3", () -> Sort.segments(keys, offsets));
        assertRejects(
                "k is -1, but must be from 0 to the row length, 3",
                () -> Sort.top(keys, 3, two.length - 3, two, offsets));
        assertRejects("There is no rank 3 among 3 elements", () -> two[0] = Sort.select(keys, keys.length));
        assertArrayEquals(new int[] {3, 2, 1}, keys);
    }

    /** Asserts that a call is rejected in the same words in a task and on its own. */
    static void assertRejects(String message, Runnable call) {
        assertRejects(IllegalArgumentException.class, message, call);
    }

    static void assertRejects(Class<? extends RuntimeException> type, String message, Runnable call) {
        assertEquals(message, assertThrows(type, call::run).getMessage());
        assertEquals(
                message, assertThrows(type, () -> Updraft.run(() -> call.run())).getMessage());
    }
}
