package dev.updraft.device;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;

import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import uk.ac.manchester.tornado.api.annotations.Parallel;

/** The least integer is its own negation, which drivers like to assume never happens. */
class LeastIntegerTest {
    private static final int RESULTS = 5;

    private static void negate(int[] in, long[] out) {
        for (@Parallel int i = 0; i < in.length; i++) {
            int narrow = in[i];
            long wide = (long) narrow << 32;
            out[RESULTS * i] = -narrow >> 31;
            out[RESULTS * i + 1] = -narrow / 7;
            out[RESULTS * i + 2] = Math.abs(narrow) % 3;
            out[RESULTS * i + 3] = -wide >> 63;
            out[RESULTS * i + 4] = -wide / 7;
        }
    }

    @Test
    void itsNegationStaysNegative() {
        int[] in = IntStream.range(0, 67)
                .map(i -> i % 3 == 0 ? Integer.MIN_VALUE : i - 30)
                .toArray();
        var expected = new long[RESULTS * in.length];
        var actual = new long[expected.length];
        negate(in, expected);
        Oracle.onDevice(() -> negate(in, actual), in, actual);
        assertArrayEquals(expected, actual);
    }
}
