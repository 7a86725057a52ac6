package dev.updraft.device;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.updraft.Updraft;
import java.util.function.BiConsumer;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import uk.ac.manchester.tornado.api.annotations.Parallel;

/** A parallel loop runs in order if its trips visibly depend on each other, and only then. */
class DependenceTest {
    private static final int LENGTH = 4099;

    @ParameterizedTest
    @ValueSource(ints = {0, 1})
    void aStrideOfZeroLosesNoUpdate(int stride) {
        assertSameAsJvm((in, out) -> {
            for (@Parallel int i = 0; i < in.length; i++) {
                out[i * stride] = out[i * stride] * 3 + in[i];
            }
        });
    }

    @Test
    void tripsThatShareAQuotientKeepTheirOrder() {
        assertSameAsJvm((in, out) -> {
            for (@Parallel int i = 0; i < in.length; i++) {
                out[i / 1000] = out[i / 1000] * 3 + in[i];
            }
        });
    }

    @Test
    void swappingTwoArraysBetweenStepsKeepsEachStepParallel() {
        Oracle.assumeCompiled();
        int steps = 5;
        long before = Updraft.kernelLaunches();
        Console console = Console.during(() -> assertSameAsJvm((in, out) -> smooth(in, out, steps)));
        assertFalse(console.err().contains("in order"), console.err());
        // A GPU takes several steps in one launch.
        assertTrue(Updraft.kernelLaunches() - before <= steps);
    }

    @Test
    void swappingAnArrayWithItselfRunsInOrder() {
        assertSameAsJvm((in, _) -> smooth(in, in, 5));
    }

    private static void smooth(int[] first, int[] second, int steps) {
        int[] from = first;
        int[] to = second;
        for (int step = 0; step < steps; step++) {
            for (@Parallel int i = 1; i < first.length - 1; i++) {
                to[i] = from[i - 1] + from[i + 1];
            }
            int[] spare = from;
            from = to;
            to = spare;
        }
    }

    private static void assertSameAsJvm(BiConsumer<int[], int[]> kernel) {
        int[] in = IntStream.range(0, LENGTH).toArray();
        int[] out = new int[LENGTH];
        int[] expectedIn = in.clone();
        int[] expectedOut = out.clone();
        kernel.accept(expectedIn, expectedOut);
        Oracle.onDevice(() -> kernel.accept(in, out), in, out);
        assertArrayEquals(expectedIn, in);
        assertArrayEquals(expectedOut, out);
    }
}
