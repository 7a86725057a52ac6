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
