package dev.updraft.math;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.function.IntToDoubleFunction;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class PhiloxTest {
    private final Philox random = new Philox(42);

    /** The known answers for Philox4x32-10 that its authors publish with Random123. */
    @Test
    void matchesThePublishedVectors() {
        assertEquals(new Philox.Block(0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8), new Philox(0).blockAt(0));
        assertEquals(new Philox.Block(0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd), new Philox(-1, -1).blockAt(-1));
        assertEquals(
                new Philox.Block(0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1),
                new Philox(0x299f31d0a4093822L).withStream(0x0370734413198a2eL).blockAt(0x85a308d3243f6a88L));
    }

    @Test
    void drawsHaveTheMomentsOfTheirDistributions() {
        assertMoments(0.5, 1 / 3.0, random::floatAt);
        assertMoments(0.5, 1 / 3.0, random::doubleAt);
        assertMoments(0, 1, random::gaussianAt);
        assertMoments(0, 1, i -> random.gaussiansAt(i).first());
        assertMoments(0, 1, i -> random.gaussiansAt(i).second());
        assertMoments(
                0,
                1,
                i -> (random.gaussiansAt(i).first() + random.gaussiansAt(i).second()) / Math.sqrt(2));
        assertMoments(1, 5 / 3.0, i -> random.intAt(i, 3));
    }

    @Test
    void floatsStayBelowOne() {
        assertTrue(Philox.toFloat(-1) < 1);
        assertEquals(0f, Philox.toFloat(0));
    }

    @Test
    void anEmptyRangeIsRefused() {
        assertThrows(IllegalArgumentException.class, () -> random.intAt(0, 0));
    }

    private static void assertMoments(double mean, double meanSquare, IntToDoubleFunction draw) {
        double[] draws = IntStream.range(0, 100_000).mapToDouble(draw).toArray();
        double sum = 0;
        double squares = 0;
        for (double x : draws) {
            sum += x;
            squares += x * x;
        }
        assertEquals(mean, sum / draws.length, 0.01);
        assertEquals(meanSquare, squares / draws.length, 0.02);
    }
}
