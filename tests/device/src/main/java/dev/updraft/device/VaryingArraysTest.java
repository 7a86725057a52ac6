package dev.updraft.device;

import static dev.updraft.device.Oracle.assertSameAsJvm;
import static dev.updraft.device.Oracle.assertThrowsLikeJvm;

import java.util.Arrays;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/** New arrays whose lengths differ between threads. */
final class VaryingArraysTest {
    @Test
    void anEarlierTestBoundsTheLength() {
        assertSameAsJvm(x -> {
            if (x > 60) {
                return -1;
            }
            var composite = new boolean[x + 1];
            int primes = 0;
            for (int k = 2; k < composite.length; k++) {
                primes += composite[k] ? 0 : 1;
                for (int multiple = k * k; multiple <= x; multiple += k) {
                    composite[multiple] = true;
                }
            }
            return primes;
        });
    }

    @Test
    void theLongestRowBoundsTheCopyOfOne() {
        int[][] rows = IntStream.range(0, 9)
                .mapToObj(i -> IntStream.rangeClosed(0, i).map(k -> k * 7 % 5).toArray())
                .toArray(int[][]::new);
        assertSameAsJvm(x -> {
            int[] sorted = rows[x % 9].clone();
            Arrays.sort(sorted);
            return sorted[sorted.length / 2];
        });
    }

    @Test
    void flagsKeepTheirValuesThroughFillsAndNewIterations() {
        assertSameAsJvm(x -> {
            int hash = 0;
            for (int round = 0; round < 3; round++) {
                var few = new boolean[(x & 31) + 1];
                var many = new boolean[64];
                Arrays.fill(many, x % 7, 64 - round, true);
                for (int k = 0; k < 40; k++) {
                    int mixed = ((x + k * 37 + round) * 0x2F0B4C47) >>> 9;
                    few[mixed % few.length] ^= many[mixed & 63];
                    many[(mixed >> 6) & 63] = few[k % few.length];
                    hash = 3 * hash + (many[k + 24] ? 1 : 0);
                }
            }
            return hash;
        });
    }

    private static int editDistance(String a, String b) {
        int[] row = new int[b.length() + 1];
        Arrays.setAll(row, j -> j);
        for (int i = 1; i <= a.length(); i++) {
            int diagonal = row[0]++;
            for (int j = 1; j <= b.length(); j++) {
                int replaced = diagonal + (a.charAt(i - 1) == b.charAt(j - 1) ? 0 : 1);
                diagonal = row[j];
                row[j] = Math.min(replaced, Math.min(row[j], row[j - 1]) + 1);
            }
        }
        return row[b.length()];
    }

    @Test
    void theLongestStringBoundsAnArrayWhateverItsCharacters() {
        for (String letter : new String[] {"e", "\u03b5", "e"}) {
            String[] words = IntStream.range(0, 70)
                    .mapToObj(i -> Integer.toString(i * i * i, 5).replace("3", letter))
                    .toArray(String[]::new);
            assertSameAsJvm(x -> {
                int least = Integer.MAX_VALUE;
                int nearest = -1;
                for (int w = 0; w < words.length; w++) {
                    int distance = editDistance(words[x % 70], words[w]);
                    if (distance > 0 && distance < least) {
                        least = distance;
                        nearest = w;
                    }
                }
                return 100 * nearest + least + words[nearest].charAt(0);
            });
        }
    }

    private static int paths(int rows, int columns, int column) {
        var ways = new int[rows][columns];
        for (int i = 0; i < ways.length; i++) {
            for (int j = 0; j < ways[i].length; j++) {
                ways[i][j] = i == 0 || j == 0 ? 1 : ways[i - 1][j] + ways[i][j - 1];
            }
        }
        return ways[rows - 1][column];
    }

    @Test
    void bothSidesOfAMatrixMayVary() {
        assertSameAsJvm(x -> paths(x % 7 + 1, x % 5 + 1, x % 5));
        assertThrowsLikeJvm(x -> paths(x % 7, x % 5, 4), 3);
        assertThrowsLikeJvm(x -> paths(2, x % 5, 0), -3);
    }
}
