package dev.updraft.device;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.updraft.Updraft;
import java.util.Arrays;
import java.util.Random;
import java.util.function.BiConsumer;
import org.junit.jupiter.api.Test;
import uk.ac.manchester.tornado.api.annotations.Parallel;

/** Loops that data ends, and loops that one trip decides, give the JVM's result on many threads. */
class DataDrivenLoopsTest {
    private static final int LENGTH = 70_001;

    @Test
    void aWhileLoopLaunchesItsParallelLoopsUntilTheDataEndsIt() {
        Oracle.assumeCompiled();
        long before = Updraft.kernelLaunches();
        assertSameAsJvm((values, out) -> {
            float greatest;
            do {
                greatest = 0;
                for (@Parallel int i = 0; i < values.length; i++) {
                    values[i] *= 0.75f;
                    greatest = Math.max(greatest, values[i]);
                }
                out[0]++;
            } while (greatest > 1e-3f);
        });
        assertTrue(Updraft.kernelLaunches() - before > 30);
    }

    @Test
    void anExceptionEndsALoopThatWouldGoOn() {
        float[] values = new float[LENGTH];
        assertThrows(
                ArrayIndexOutOfBoundsException.class,
                () -> Oracle.onDevice(() -> growUntilOutOfBounds(values), (Object) values));
    }

    private static void growUntilOutOfBounds(float[] values) {
        while (values[(int) values[0]] >= 0) {
            for (@Parallel int i = 0; i < values.length; i++) {
                values[i] += 5000;
            }
        }
    }

    @Test
    void roundsThatWereSubmittedAheadDoNotReplaceTheFirstException() {
        int[] places = new int[LENGTH];
        places[LENGTH - 1] = 1;
        int[] steps = new int[203];
        Arrays.fill(steps, 2);
        var thrown = assertThrows(
                ArrayIndexOutOfBoundsException.class,
                () -> Oracle.onDevice(() -> walkUntilOutOfBounds(places, steps), (Object) places));
        assertEquals("Index 203 out of bounds for length 203", thrown.getMessage());
    }

    private static void walkUntilOutOfBounds(int[] places, int[] steps) {
        while (places[0] >= 0) {
            for (@Parallel int i = 0; i < places.length; i++) {
                places[i] += steps[places[i]];
            }
        }
    }

    @Test
    void theFirstOfTheGreatestValuesIsFound() {
        assertSameAsJvm((values, out) -> {
            float best = values[0];
            int place = 0;
            for (int i = 1; i < values.length; i++) {
                if (values[i] > best) {
                    best = values[i];
                    place = i;
                }
            }
            out[0] = place;
        });
    }

    @Test
    void theLastTripToWriteAnElementWins() {
        assertSameAsJvm((values, out) -> {
            for (@Parallel int wanted = 0; wanted < out.length; wanted++) {
                for (@Parallel int row = 0; row < 70; row++) {
                    for (int column = 0; column < 1000; column++) {
                        if (values[row * 1000 + column] == wanted) {
                            out[wanted] = row * 1000 + column;
                        }
                    }
                }
            }
        });
    }

    private static void assertSameAsJvm(BiConsumer<float[], int[]> kernel) {
        var random = new Random(7);
        float[] values = new float[LENGTH];
        for (int i = 0; i < LENGTH; i++) {
            values[i] = random.nextInt(5000);
        }
        int[] out = new int[40];
        float[] expectedValues = values.clone();
        int[] expectedOut = out.clone();
        kernel.accept(expectedValues, expectedOut);
        Oracle.onDevice(() -> kernel.accept(values, out), values, out);
        assertArrayEquals(expectedValues, values);
        assertArrayEquals(expectedOut, out);
    }
}
