package dev.updraft.device;

import static dev.updraft.device.Oracle.assertBailsOut;
import static dev.updraft.device.Oracle.assertFillsLikeJvm;
import static dev.updraft.device.Oracle.assertSameAsJvm;

import java.util.Arrays;
import org.junit.jupiter.api.Test;
import uk.ac.manchester.tornado.api.annotations.Parallel;

/** Helpers that return new arrays, called in loops, and arrays that data sizes. */
final class NewArraysTest {
    private static final int N = 3000;

    private static long[] smoothed(long[] values) {
        long[] next = new long[values.length];
        for (@Parallel int i = 1; i < values.length - 1; i++) {
            next[i] = values[i - 1] + 2 * values[i + 1] + i;
        }
        return next;
    }

    private static int[][] stepped(int[][] grid) {
        int[][] next = new int[grid.length][grid[0].length];
        for (@Parallel int i = 1; i < grid.length; i++) {
            for (@Parallel int j = 1; j < grid[i].length; j++) {
                next[i][j] = grid[i - 1][j] + grid[i][j - 1] + 1;
            }
        }
        return next;
    }

    @Test
    void eachTripMakesAnArrayFromTheLast() {
        for (int steps : new int[] {0, 1, 70, 71}) {
            assertFillsLikeJvm(N, out -> {
                long[] values = out;
                for (int step = 0; step < steps; step++) {
                    values = smoothed(values);
                }
                System.arraycopy(values, 0, out, 0, N);
            });
        }
    }

    @Test
    void anArrayThatShrinksWithItsLoopHasRoomForItsFirstLength() {
        assertFillsLikeJvm(2 * N, out -> {
            int width = out.length / 2;
            for (int m = width; m >= 8; m /= 2) {
                int length = m;
                for (@Parallel int row = 0; row < 2; row++) {
                    long[] mirrored = new long[length];
                    for (int x = 0; x < length; x++) {
                        mirrored[length - 1 - x] = 3 * out[row * width + x] + x + row;
                    }
                    System.arraycopy(mirrored, 0, out, row * width, length);
                }
            }
        });
    }

    @Test
    void olderArraysStayWhileTheyAreInUse() {
        assertFillsLikeJvm(N, out -> {
            long[] best = new long[N];
            long[] previous = best;
            long[] current = smoothed(out);
            for (int step = 0; step < 20; step++) {
                long[] next = smoothed(current);
                best = next[5] % 3 == 0 ? previous : best;
                previous = current;
                current = next;
            }
            for (@Parallel int i = 0; i < N; i++) {
                out[i] = best[i] + 3 * previous[i] + 5 * current[i];
            }
        });
    }

    @Test
    void matricesAndAThreadsOwnArraysAreRenewedToo() {
        int[][] start = new int[40][50];
        assertFillsLikeJvm(50, out -> {
            int[][] grid = start;
            for (int step = 0; step < 9; step++) {
                grid = stepped(grid);
            }
            int[] row = grid[30];
            Arrays.setAll(out, j -> row[j]);
        });
        assertSameAsJvm(x -> {
            long[] values = new long[40];
            for (int step = 0; step < x % 6; step++) {
                values = smoothed(values);
            }
            return (int) values[x % 40];
        });
    }

    @Test
    void dataMaySizeAnArray() {
        assertSameAsJvm(x -> {
            int[] squares = new int[x * x % 1000 + x / 50 * x / 50];
            Arrays.setAll(squares, k -> k * k);
            return Arrays.stream(squares).sum();
        });
        int[] count = {7000};
        assertFillsLikeJvm(9000, out -> {
            long[] ones = new long[count[0] + (int) out[0]];
            Arrays.fill(ones, 1);
            System.arraycopy(ones, 0, out, 0, ones.length);
        });
    }

    @Test
    void anArrayThatOutgrowsItsRoomIsLeftToTheJvm() {
        int[] lengths = {5, 1025};
        assertBailsOut("the length of a new int[] depends on data, and exceeds the 1024", () -> {
            for (@Parallel int i = 0; i < lengths.length; i++) {
                lengths[i] = new int[lengths[i]].length;
            }
        });
    }

    @Test
    void longArraysAreCopiedAndShifted() {
        for (int length : new int[] {300, 70_000, 70_001}) {
            assertFillsLikeJvm(length, out -> {
                Arrays.setAll(out, i -> i);
                long[] old = out.clone();
                System.arraycopy(out, 0, out, 2, out.length - 2);
                System.arraycopy(Arrays.copyOfRange(old, 5, length + 9), length - 20, out, 7, 20);
            });
        }
    }

    @Test
    void eachItemCopiesItsOwnRange() {
        long[] source = new long[16 * N - 5];
        Arrays.setAll(source, i -> 7L * i);
        assertFillsLikeJvm(N, out -> {
            for (@Parallel int i = 0; i < N; i++) {
                long[] own = Arrays.copyOfRange(source, 16 * i, 16 * i + 16);
                own[i % 16] = i;
                for (long value : own) {
                    out[i] = 3 * out[i] + value;
                }
            }
        });
    }

    @Test
    void eachItemHasARowAsLongAsItsRaggedInput() {
        int[][] words = new int[N][];
        Arrays.setAll(words, i -> new int[i % 23]);
        for (int[] word : words) {
            Arrays.setAll(word, j -> (j * j + word.length) % 4);
        }
        assertFillsLikeJvm(N, out -> {
            for (@Parallel int i = 0; i < N; i++) {
                int[] word = words[i];
                int[] row = new int[word.length + 1];
                for (int letter = 0; letter < 12; letter++) {
                    int diagonal = 0;
                    for (int j = 1; j <= word.length; j++) {
                        int above = row[j];
                        row[j] = word[j - 1] == (letter + i) % 4 ? diagonal + 1 : Math.max(above, row[j - 1]);
                        diagonal = above;
                    }
                }
                out[i] = row[word.length];
            }
        });
    }
}
