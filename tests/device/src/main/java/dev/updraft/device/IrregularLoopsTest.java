package dev.updraft.device;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import dev.updraft.Atomics;
import dev.updraft.Updraft;
import java.util.Arrays;
import java.util.Random;
import org.junit.jupiter.api.Test;
import uk.ac.manchester.tornado.api.annotations.Parallel;

/** Rows whose lengths are data, and differ by thousands of times, give the JVM's answer however they are dealt out. */
final class IrregularLoopsTest {
    private static final int ROWS = 700;

    private static int[] starts() {
        Random random = new Random(4);
        int[] starts = new int[ROWS + 1];
        Arrays.setAll(starts, row -> row == 0 ? 0 : row % 300 == 7 ? 5000 + row : random.nextInt(6));
        Arrays.parallelPrefix(starts, Integer::sum);
        return starts;
    }

    private static void expand(int[] rows, int[] starts, int[] weights, int[] out) {
        for (@Parallel int i = 0; i < rows.length; i++) {
            int row = rows[i];
            for (@Parallel int e = starts[row]; e < starts[row + 1]; e++) {
                Atomics.getAndAdd(out, e, weights[i] + e);
            }
        }
    }

    private static void sums(int[] starts, int[] columns, float[] x, float[] y) {
        for (@Parallel int row = 0; row < y.length; row++) {
            float sum = 0;
            for (int e = starts[row]; e < starts[row + 1]; e++) {
                sum += x[columns[e]];
            }
            y[row] = sum;
        }
    }

    @Test
    void chosenRowsVisitEachOfTheirEntriesOnce() {
        int[] starts = starts();
        for (int[] rows : new int[][] {{6}, new Random(5).ints(900, 0, ROWS).toArray()}) {
            int[] weights = new Random(6).ints(rows.length).toArray();
            int[] expected = new int[starts[ROWS]];
            int[] actual = expected.clone();
            expand(rows, starts, weights, expected);
            Updraft.run(() -> expand(rows, starts, weights, actual));
            assertArrayEquals(expected, actual);
        }
    }

    @Test
    void aRowThatDoesNotExistThrows() {
        int[] starts = starts();
        int[] rows = new Random(7).ints(900, 0, ROWS).toArray();
        rows[500] = -3;
        int[] out = new int[starts[ROWS]];
        var thrown = assertThrows(
                ArrayIndexOutOfBoundsException.class, () -> Updraft.run(() -> expand(rows, starts, rows, out)));
        assertEquals("Index -3 out of bounds for length 701", thrown.getMessage());
    }

    @Test
    void longRowsAreAddedInOrder() {
        int[] starts = starts();
        int[] columns = new Random(8).ints(starts[ROWS], 0, 99).toArray();
        float[] x = new float[99];
        for (int i = 0; i < x.length; i++) {
            x[i] = 1f / (i - 40.5f);
        }
        float[] expected = new float[ROWS];
        float[] actual = new float[ROWS];
        sums(starts, columns, x, expected);
        Updraft.run(() -> sums(starts, columns, x, actual));
        assertArrayEquals(expected, actual);
    }
}
