package dev.updraft.device;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;

import dev.updraft.Updraft;
import java.util.Random;
import org.junit.jupiter.api.Test;
import uk.ac.manchester.tornado.api.annotations.Parallel;

/** NVIDIA's assembler fuses two integer minima or maxima into one instruction, which cannot negate its operands. */
class NegatedExtremesTest {
    private static final int POINTS = 300;
    private static final int TERMS = 8;

    static void extremes(int[] in, int[] out) {
        for (@Parallel int i = 0; i < POINTS; i++) {
            int largest = 0;
            int highest = in[i];
            int lowest = in[i];
            for (int k = 0; k < TERMS; k++) {
                int term = in[i * TERMS + k];
                largest = Math.max(largest, Math.abs(term));
                highest = Math.max(highest, -term);
                lowest = Math.min(lowest, Math.min(-term, k));
            }
            out[3 * i] = largest;
            out[3 * i + 1] = highest;
            out[3 * i + 2] = lowest;
        }
    }

    @Test
    void negationsSurviveMinimaAndMaxima() {
        int[] in = new Random(1).ints(POINTS * TERMS, -1000, 1000).toArray();
        int[] expected = new int[3 * POINTS];
        int[] actual = new int[3 * POINTS];
        extremes(in, expected);
        Updraft.run(NegatedExtremesTest::extremes, in, actual);
        assertArrayEquals(expected, actual);
    }
}
