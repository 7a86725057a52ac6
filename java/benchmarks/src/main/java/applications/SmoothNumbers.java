package applications;

import java.util.Arrays;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.enums.DataTransferMode;

/** Finds the largest prime factor of 48-bit numbers by trial division, Miller-Rabin and Pollard's rho. */
final class SmoothNumbers implements Problem {
    private static final int[] PRIMES = {2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37, 41, 43, 47, 53, 59, 61};
    private static final int WITNESSES = 7, BATCH = 32;

    /** Montgomery arithmetic modulo an odd number. */
    private record Modulus(long n, long inverse, long one) {
        static Modulus of(long n) {
            long inverse = n;
            for (int i = 0; i < 5; i++) inverse *= 2 - n * inverse;
            return new Modulus(n, inverse, Long.remainderUnsigned(-n, n));
        }

        long times(long a, long b) {
            long r = Math.unsignedMultiplyHigh(a, b) - Math.unsignedMultiplyHigh(a * b * inverse, n);
            return r < 0 ? r + n : r;
        }

        long power(long base, long exponent) {
            long result = one;
            for (; exponent > 0; exponent >>= 1, base = times(base, base)) {
                if ((exponent & 1) != 0) result = times(result, base);
            }
            return result;
        }

        boolean isPrime() {
            int twos = Long.numberOfTrailingZeros(n - 1);
            for (int w = 0; w < WITNESSES; w++) {
                long x = power(PRIMES[w] * one % n, (n - 1) >> twos);
                if (x == one) continue;
                for (int i = 1; i < twos && x != n - one; i++) x = times(x, x);
                if (x != n - one) return false;
            }
            return true;
        }

        /** A proper divisor, by Brent's cycle finding. A failed attempt is repeated with a gcd at every step. */
        long divisor() {
            for (int c = 1; ; c++) {
                int batch = c == 1 ? BATCH : 1;
                long x = 2, y = 2, product = one, common = 1;
                for (int step = 1; common == 1; step++) {
                    y = times(y, y) + c;
                    product = times(product, Math.abs(x - y));
                    if ((step & (batch - 1)) == 0) common = gcd(product, n);
                    if ((step & (step - 1)) == 0) x = y;
                }
                if (common != n) return common;
            }
        }
    }

    private final long[] numbers, largest;
    private final int[] byLength = new int[49];

    SmoothNumbers(boolean large) {
        numbers = new long[large ? 131_072 : 512];
        Arrays.setAll(numbers, i -> Hash.bits(1, i) >>> 16 | 1L << 47);
        largest = new long[numbers.length];
    }

    private static long gcd(long a, long odd) {
        while (a != 0) {
            a >>= Long.numberOfTrailingZeros(a);
            long difference = Math.abs(a - odd);
            odd = Math.min(a, odd);
            a = difference;
        }
        return odd;
    }

    private static long largestOfRough(long n) {
        Modulus modulus = Modulus.of(n);
        if (modulus.isPrime()) return n;
        long divisor = modulus.divisor();
        return Math.max(largestOfRough(divisor), largestOfRough(n / divisor));
    }

    private static long largestFactor(long n) {
        long found = 1;
        for (int prime : PRIMES) {
            for (; n % prime == 0; n /= prime) found = prime;
        }
        return n == 1 ? found : largestOfRough(n);
    }

    private void survey() {
        Arrays.parallelSetAll(largest, i -> largestFactor(numbers[i]));
        Arrays.fill(byLength, 0);
        for (@Parallel int i = 0; i < largest.length; i++) byLength[64 - Long.numberOfLeadingZeros(largest[i])]++;
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.transferToDevice(DataTransferMode.FIRST_EXECUTION, numbers)
                .task("survey", () -> survey())
                .transferToHost(DataTransferMode.UNDER_DEMAND, results());
    }

    @Override
    public void onJvm() {
        survey();
    }

    @Override
    public Object[] results() {
        return new Object[] {largest, byLength};
    }

    @Override
    public double tolerance() {
        return 0;
    }
}
