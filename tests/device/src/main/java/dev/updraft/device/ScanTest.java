package dev.updraft.device;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.updraft.Updraft;
import dev.updraft.algorithms.Scan;
import java.util.Arrays;
import java.util.Random;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import uk.ac.manchester.tornado.api.annotations.Parallel;

/** Scans and compaction agree with sequential loops, and give the same bits in every form. */
final class ScanTest {
    private static final int[] LENGTHS = {0, 1, 16, 17, 257, 4096, 4500, 70_001};

    private final Random random = new Random(21);

    /** Composes the maps x -> a x + b that are packed into longs, which is associative but not commutative. */
    private static long then(long first, long second) {
        int scale = (int) (second >> 32);
        return ((scale * (first >> 32)) << 32) | Integer.toUnsignedLong(scale * (int) first + (int) second);
    }

    @Test
    void anOperatorNeedNotCommute() {
        for (int n : LENGTHS) {
            long[] maps = random.longs(n).map(map -> map | 1L << 32).toArray();
            long[] expected = maps.clone();
            IntStream.range(1, n).forEach(i -> expected[i] = then(expected[i - 1], maps[i]));
            Updraft.run(() -> Arrays.parallelPrefix(maps, ScanTest::then));
            assertArrayEquals(expected, maps);
        }
    }

    @Test
    void totalsOfTotalsAreScannedToo() {
        int[] ones = new int[4096 * 4097 + 3];
        Arrays.fill(ones, 1);
        Updraft.run(() -> Scan.exclusive(ones, ones, 0, Integer::sum));
        assertTrue(IntStream.range(0, ones.length).allMatch(i -> ones[i] == i));
    }

    @Test
    void floatSumsHaveTheSameBitsInEveryForm() {
        double[] terms = random.doubles(9000).toArray();
        double[] direct = new double[terms.length];
        double[] onDevice = new double[terms.length];
        double[] inThread = new double[terms.length];
        Scan.exclusive(terms, direct, 0, Double::sum);
        Updraft.run(() -> {
            Scan.exclusive(terms, onDevice, 0, Double::sum);
            for (@Parallel int only = 0; only < 1; only++) {
                Scan.exclusive(terms, inThread, 0, Double::sum);
            }
        });
        assertArrayEquals(direct, onDevice);
        assertArrayEquals(direct, inThread);
        double sum = 0;
        for (int i = 0; i < terms.length; sum += terms[i++]) {
            assertEquals(sum, direct[i], 1e-10);
        }
    }

    @Test
    void compactionKeepsTheOrder() {
        for (int n : LENGTHS) {
            int[] values = random.ints(n, 0, 1 + n / 3).sorted().toArray();
            int[] odd = new int[n];
            int[] distinct = new int[n];
            int[] counts = new int[2];
            Updraft.run(() -> {
                counts[0] = Scan.filter(values, odd, value -> value % 2 == 1);
                counts[1] = Scan.unique(values, distinct);
            });
            assertArrayEquals(
                    Arrays.stream(values).filter(value -> value % 2 == 1).toArray(), Arrays.copyOf(odd, counts[0]));
            assertArrayEquals(Arrays.stream(values).distinct().toArray(), Arrays.copyOf(distinct, counts[1]));
        }
    }

    @Test
    void eachThreadCompactsItsOwnRow() {
        int[][] rows = {{1, 2, 3, 4, 5}, {2, 4, 6, 8, 9}, {2, 2, 2, 2, 2}};
        int[][] odd = new int[3][3];
        int[] counts = new int[3];
        Updraft.run(() -> {
            for (@Parallel int row = 0; row < 3; row++) {
                counts[row] = Scan.filter(rows[row], odd[row], value -> value % 2 == 1);
            }
        });
        assertArrayEquals(new int[][] {{1, 3, 5}, {9, 0, 0}, {0, 0, 0}}, odd);
        assertArrayEquals(new int[] {3, 1, 0}, counts);
    }

    @Test
    void tooLittleRoomChangesNothing() {
        int[] values = {1, 2, 3};
        int[] out = new int[2];
        SortTest.assertRejects("out has 2 elements, but 3 are kept", () -> Scan.unique(values, out));
        assertArrayEquals(new int[2], out);
    }
}
