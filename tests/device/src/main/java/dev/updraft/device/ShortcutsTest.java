package dev.updraft.device;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static uk.ac.manchester.tornado.api.enums.DataTransferMode.EVERY_EXECUTION;
import static uk.ac.manchester.tornado.api.enums.DataTransferMode.FIRST_EXECUTION;

import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Random;
import java.util.Set;
import java.util.function.Consumer;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.TornadoExecutionPlan;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.annotations.Reduce;
import uk.ac.manchester.tornado.api.common.TornadoFunctions.Task;
import uk.ac.manchester.tornado.api.exceptions.TornadoExecutionPlanException;

/** Schedules that skip steps, or hand them to other threads, keep every bit. The sizes are ones that get them. */
class ShortcutsTest {
    private static final int ROWS = 8;

    private static float[] randomFloats(int length) {
        var random = new Random(length);
        float[] values = new float[length];
        for (int i = 0; i < length; i++) {
            values[i] = random.nextFloat();
        }
        return values;
    }

    private static void assertSameAsJvm(int outputs, Consumer<float[]> kernel) {
        float[] expected = new float[outputs];
        float[] actual = new float[outputs];
        kernel.accept(expected);
        Oracle.onDevice(() -> kernel.accept(actual), (Object) actual);
        assertArrayEquals(expected, actual);
    }

    static void sumRows(float[] terms, float[] out, int columns) {
        for (@Parallel int row = 0; row < ROWS; row++) {
            float sum = 0;
            double wide = 0;
            for (int k = 0; k < columns; k++) {
                sum += terms[row * columns + k];
                wide += terms[row * columns + k] / 3.0;
            }
            out[2 * row] = sum;
            out[2 * row + 1] = Float.intBitsToFloat((int) Double.doubleToLongBits(wide + 0.0) >>> 2);
        }
    }

    @ParameterizedTest
    @ValueSource(ints = {32768, 50021})
    void longSumsOfAwkwardTerms(int columns) {
        float[] terms = randomFloats(ROWS * columns);
        for (int i = 0; i < terms.length; i++) {
            float x = terms[i];
            terms[i] = switch (i / columns) {
                case 0 -> x;
                case 1 -> -x;
                case 2 -> x - 0.5f;
                case 3 -> (float) Math.floor(x * 64) * 1031; // Few bits make for many ties.
                case 4 -> x * 1e-41f;
                case 5 -> x * 1e35f;
                case 6 -> x < 0.001f ? 1e6f : 0.03125f;
                default -> i % columns == 0 ? 1 : x * 1e-7f;
            };
        }
        assertSameAsJvm(2 * ROWS, out -> sumRows(terms, out, columns));
    }

    static void iterate(float[] rates, float[] out, int steps) {
        for (@Parallel int i = 0; i < rates.length; i++) {
            float x = 0.5f;
            int step = 0;
            for (; step < steps && x >= 0; step++) {
                x = (2.5f + 1.6f * rates[i]) * x * (1 - x);
            }
            out[2 * i] = x;
            out[2 * i + 1] = step;
        }
    }

    @ParameterizedTest
    @ValueSource(ints = {256, 1003})
    void iterationsThatSettleIntoCyclesOrEscape(int steps) {
        float[] rates = randomFloats(40_000);
        assertSameAsJvm(2 * rates.length, out -> iterate(rates, out, steps));
    }

    static void gradients(float[] image, float[] out, int width, int height) {
        for (@Parallel int y = 0; y < height; y++) {
            for (@Parallel int x = 0; x < width; x++) {
                float here = image[y * width + x];
                out[3 * (y * width + x)] = here;
                out[3 * (y * width + x) + 1] = image[y * width + Math.min(x + 1, width - 1)] - here;
                out[3 * (y * width + x) + 2] = image[Math.max(y - 1, 0) * width + x] - here;
            }
        }
    }

    static void blur(float[] image, float[] out, int width, int height) {
        for (@Parallel int y = 0; y < height; y++) {
            for (@Parallel int x = 0; x < width; x++) {
                float sum = 0;
                for (int dy = -2; dy <= 2; dy++) {
                    for (int dx = -2; dx <= 2; dx++) {
                        sum += image[Math.clamp(y + dy, 0, height - 1) * width + Math.clamp(x + dx, 0, width - 1)];
                    }
                }
                out[y * width + x] = sum;
            }
        }
    }

    @ParameterizedTest
    @ValueSource(ints = {1024, 1021})
    void interleavedResultsAndBorders(int width) {
        int height = 603;
        float[] image = randomFloats(width * height);
        assertSameAsJvm(3 * image.length, out -> gradients(image, out, width, height));
        assertSameAsJvm(image.length, out -> blur(image, out, width, height));
    }

    static void multiplySparse(int[] starts, int[] columns, float[] x, float[] out) {
        for (@Parallel int row = 0; row < out.length; row++) {
            float sum = 0;
            for (int entry = starts[row]; entry < starts[row + 1]; entry++) {
                sum += x[columns[entry]];
            }
            out[row] = sum;
        }
    }

    @Test
    void sparseRowsOfVeryUnequalLengths() {
        float[] x = randomFloats(20_011);
        int[] starts = new int[x.length + 1];
        for (int row = 0; row < x.length; row++) {
            starts[row + 1] = starts[row] + (int) Math.min(9000, 2 / x[row] - 2);
        }
        int[] columns = new Random(1).ints(starts[x.length], 0, x.length).toArray();
        assertSameAsJvm(x.length, out -> multiplySparse(starts, columns, x, out));
    }

    static void relax(float[] start, float[] out) {
        for (@Parallel int i = 0; i < out.length; i++) {
            out[i] = start[i];
        }
        for (int i = 0; i < out.length; i++) {
            float pull = 0;
            for (int k = 0; k < out.length; k++) {
                pull += out[k] - out[i];
            }
            out[i] += pull / out.length;
        }
    }

    @Test
    void aLoopInOrderAroundOneThatIsShared() {
        float[] start = randomFloats(701);
        assertSameAsJvm(start.length, out -> relax(start, out));
    }

    static void total(float[] x, @Reduce float[] sum) {
        sum[0] = 0;
        for (@Parallel int i = 0; i < x.length; i++) {
            sum[0] += x[i];
        }
    }

    static void count(float[] x, @Reduce int[] bins) {
        Arrays.fill(bins, 0);
        for (@Parallel int i = 0; i < x.length; i++) {
            bins[(int) (x[i] * 64) & 63]++;
        }
    }

    /** A GPU walks arrays that outgrow its cache backwards on every other execution. */
    @Test
    void largeArraysGiveTheSameBitsAtEveryExecution() throws TornadoExecutionPlanException {
        Oracle.assumeCompiled();
        float[] x = randomFloats(9_000_011);
        float[] sum = new float[1];
        int[] bins = new int[64];
        int[] expected = new int[64];
        count(x, expected);
        Set<List<Object>> outcomes = new HashSet<>();
        for (Task task : List.<Task>of(() -> total(x, sum), () -> count(x, bins))) {
            var graph = new TaskGraph("large").transferToDevice(FIRST_EXECUTION, (Object) x);
            graph.task("walk", task).transferToHost(EVERY_EXECUTION, sum, bins);
            try (var plan = new TornadoExecutionPlan(graph.snapshot())) {
                for (int run = 0; run < 6; run++) {
                    plan.execute();
                    outcomes.add(List.of(sum[0], Arrays.toString(bins)));
                }
            }
        }
        assertEquals(2, outcomes.size(), () -> "one for each task, but got " + outcomes);
        assertEquals(x.length / 2.0, sum[0], x.length / 1000.0);
        assertArrayEquals(expected, bins);
    }
}
