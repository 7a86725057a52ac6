package dev.updraft.examples;

import dev.updraft.math.Philox;
import java.util.stream.IntStream;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;

/** The default demo's kernels: ordinary Java, with {@code @Parallel} on the loops whose iterations are independent. */
final class Kernels {
    private static final int MAX_STEPS = 256;

    private record Complex(float re, float im) {
        Complex squaredPlus(Complex c) {
            return new Complex(re * re - im * im + c.re, 2 * re * im + c.im);
        }

        float normSquared() {
            return re * re + im * im;
        }
    }

    private Kernels() {}

    static void multiply(FloatArray a, FloatArray b, FloatArray product, int n) {
        for (@Parallel int i = 0; i < n; i++) {
            for (@Parallel int j = 0; j < n; j++) {
                float sum = 0;
                for (int k = 0; k < n; k++) {
                    sum += a.get(i * n + k) * b.get(k * n + j);
                }
                product.set(i * n + j, sum);
            }
        }
    }

    static void mandelbrot(FloatArray steps, int n) {
        for (@Parallel int y = 0; y < n; y++) {
            for (@Parallel int x = 0; x < n; x++) {
                Complex c = new Complex(3f * x / n - 2, 3f * y / n - 1.5f);
                int step = 0;
                for (Complex z = c; step < MAX_STEPS && z.normSquared() <= 4; z = z.squaredPlus(c)) {
                    step++;
                }
                steps.set(y * n + x, step);
            }
        }
    }

    /** Where each of many random walks ends. */
    static void walk(Philox random, FloatArray ends, int steps) {
        for (@Parallel int walker = 0; walker < ends.getSize(); walker++) {
            Philox own = random.withStream(walker);
            float position = 0;
            for (int step = 0; step < steps; step++) {
                position += own.gaussianAt(step);
            }
            ends.set(walker, position);
        }
    }

    /** Counts the primes below a limit, by trial division. */
    static long countPrimes(int limit) {
        return IntStream.range(2, limit)
                .filter(n -> IntStream.rangeClosed(2, (int) Math.sqrt(n)).noneMatch(divisor -> n % divisor == 0))
                .count();
    }
}
