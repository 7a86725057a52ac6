package dev.updraft.device;

import static dev.updraft.device.Oracle.assertSameAsJvm;
import static dev.updraft.device.Oracle.assertThrowsLikeJvm;
import static dev.updraft.device.Oracle.onDevice;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import org.junit.jupiter.api.Test;
import uk.ac.manchester.tornado.api.exceptions.TornadoBailoutRuntimeException;

/** Recursive methods give the JVM's results, up to the stated depth. */
final class RecursionTest {
    record Pair(long small, long large) {}

    static final class Queens {
        private final int[] columns = new int[6];
        private int solutions;

        void place(int row, int size) {
            if (row == size) {
                solutions++;
                return;
            }
            for (int column = 0; column < size; column++) {
                boolean isFree = true;
                for (int other = 0; other < row; other++) {
                    isFree &= columns[other] != column && Math.abs(columns[other] - column) != row - other;
                }
                if (isFree) {
                    columns[row] = column;
                    place(row + 1, size);
                }
            }
        }
    }

    private static int triangle(int n) {
        return n == 0 ? 0 : n + triangle(n - 1);
    }

    private static int countDown(int n, int sum) {
        return n == 0 ? sum : countDown(n - 1, sum + n);
    }

    private static boolean isEven(int n) {
        return n == 0 || isOdd(n - 1);
    }

    private static boolean isOdd(int n) {
        return n != 0 && isEven(n - 1);
    }

    private static int ackermann(int m, int n) {
        return m == 0 ? n + 1 : n == 0 ? ackermann(m - 1, 1) : ackermann(m - 1, ackermann(m, n - 1));
    }

    private static int female(int n) {
        return n == 0 ? 1 : n - male(female(n - 1));
    }

    private static int male(int n) {
        return n == 0 ? 0 : n - female(male(n - 1));
    }

    private static Pair fibonacci(Pair seed, int n) {
        if (n == 0) {
            return seed;
        }
        Pair earlier = fibonacci(seed, n - 1);
        return new Pair(earlier.large, earlier.small + earlier.large);
    }

    private static void quicksort(int[] keys, int low, int high) {
        if (low < high) {
            int split = low;
            for (int k = low; k <= high; k++) {
                if (keys[k] <= keys[high]) {
                    int moved = keys[k];
                    keys[k] = keys[split];
                    keys[split++] = moved;
                }
            }
            quicksort(keys, low, split - 2);
            quicksort(keys, split, high);
        }
    }

    private static int digits(int n) {
        int[] parts = {n % 10, n / 10};
        if (parts[0] == 7) {
            throw new IllegalStateException("a seven before " + parts[1]);
        }
        return n == 0 ? 0 : digits(parts[1]) * 3 + parts[n % 2];
    }

    @Test
    void tailCallsHaveNoLimit() {
        Oracle.assumeCompiled();
        assertArrayEquals(new int[] {1_250_025_000}, onDevice(x -> countDown(x, 0), 50_000));
    }

    @Test
    void methodsMayCallEachOther() {
        assertSameAsJvm(x -> isEven(x) ? 1 : 0);
    }

    @Test
    void methodsMayCallThemselvesAndEachOther() {
        assertSameAsJvm(x -> female(x % 12));
    }

    @Test
    void tailCallsMixWithOthers() {
        assertSameAsJvm(x -> ackermann(x % 3, x % 7) + triangle(x));
    }

    @Test
    void recordsGoInAndComeOut() {
        assertSameAsJvm(x -> (int) fibonacci(new Pair(x, 1), x % 40).large);
    }

    @Test
    void callersSeeChangesToArraysAndObjects() {
        assertSameAsJvm(x -> {
            int[] keys = {x % 7, x % 5, 3, x % 11, x % 2, 4};
            quicksort(keys, 0, keys.length - 1);
            Queens queens = new Queens();
            queens.place(0, x % 7);
            return queens.solutions * 1000 + keys[x % 6];
        });
    }

    @Test
    void anExceptionLeavesAllActivations() {
        assertThrowsLikeJvm(RecursionTest::digits, 12_734);
        assertSameAsJvm(x -> {
            try {
                return digits(x * 37);
            } catch (IllegalStateException e) {
                return -x;
            }
        });
    }

    private static int guarded(int n) {
        try {
            return n == 0 ? 0 : 100 / (n % 9) + guarded(n - 1);
        } catch (ArithmeticException e) {
            return n % 2 == 0 ? 1 / (n - n / 2 * 2) : -n;
        }
    }

    @Test
    void anActivationCatchesWhatDeeperOnesThrow() {
        assertSameAsJvm(x -> guarded(x % 18));
        assertSameAsJvm(x -> guarded(19 + x % 8));
    }

    @Test
    void theStackHoldsTheStatedNumberOfCalls() {
        Oracle.assumeCompiled();
        assertArrayEquals(new int[] {255 * 128}, onDevice(RecursionTest::triangle, 255));
        var bailout = assertThrows(TornadoBailoutRuntimeException.class, () -> onDevice(RecursionTest::triangle, 256));
        assertTrue(
                String.valueOf(bailout.getMessage()).contains("its recursion is more than 256 calls deep"),
                bailout::toString);
    }
}
