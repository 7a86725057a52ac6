package dev.updraft.device;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.updraft.Updraft;
import java.util.Arrays;
import java.util.Random;
import java.util.function.BiConsumer;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.TornadoExecutionPlan;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.common.TornadoFunctions.Task;
import uk.ac.manchester.tornado.api.enums.DataTransferMode;
import uk.ac.manchester.tornado.api.enums.ProfilerMode;

/** A parallel loop gives the result and the exception of Java's order, and keeps that order only if it must. */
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
    void aLoopThatSwapsArraysAroundASortKeepsEachStepParallel() {
        Console console = Console.during(() -> assertSameAsJvm((in, out) -> {
            int[] from = in;
            int[] to = out;
            for (int step = 0; step < 3; step++) {
                Arrays.sort(from);
                for (@Parallel int i = 0; i < from.length; i++) {
                    int[] counts = new int[40];
                    counts[from[from.length - 1 - i] & 31] = i;
                    to[i] = counts[i & 31] ^ from[i];
                }
                int[] spare = from;
                from = to;
                to = spare;
            }
        }));
        assertFalse(console.err().contains("in order"), console.err());
    }

    @ParameterizedTest
    @ValueSource(ints = {3, 12, 256})
    void aShortNewArrayCountsForAllIterations(int bins) {
        Console console = Console.during(() -> assertSameAsJvm((in, out) -> {
            int[] counts = new int[bins];
            int[] least = {Integer.MAX_VALUE, Integer.MAX_VALUE};
            for (@Parallel int i = 0; i < in.length / 2; i++) {
                counts[Math.floorMod(in[i], bins)]++;
                for (int axis = 0; axis < 2; axis++) {
                    least[axis] = Math.min(least[axis], in[2 * i + axis]);
                }
            }
            System.arraycopy(counts, 0, out, 2, bins);
            System.arraycopy(least, 0, out, 0, 2);
        }));
        assertFalse(console.err().contains("in order"), console.err());
    }

    @Test
    void swappingAnArrayWithItselfRunsInOrder() {
        assertSameAsJvm((in, _) -> smooth(in, in, 5));
    }

    @ParameterizedTest
    @ValueSource(ints = {LENGTH, LENGTH - 1})
    void dataDecidesWhetherAScatterRunsInOrder(int places) {
        Oracle.assumeCompiled();
        int[] targets = IntStream.range(0, LENGTH).map(i -> i * 7 % places).toArray();
        // A notice is given once for each task, so each case has its own.
        String notices = Console.during(() -> assertSameAsJvm(
                        places == LENGTH
                                ? (in, out) -> scatter(targets, in, out)
                                : (in, out) -> scatter(targets, out, in)))
                .err();
        assertEquals(places < LENGTH, notices.contains("runs in order"), notices);
    }

    @Test
    void aPlanThatKeepsRunningTestsNewIndicesAfresh() throws Exception {
        int[] targets = new int[LENGTH];
        int[] from = IntStream.range(0, LENGTH).toArray();
        int[] to = new int[LENGTH];
        int[] expected = new int[LENGTH];
        TaskGraph graph = new TaskGraph("g")
                .transferToDevice(DataTransferMode.FIRST_EXECUTION, targets, from, to)
                .task("t", DependenceTest::scatter, targets, from, to)
                .transferToHost(DataTransferMode.EVERY_EXECUTION, to);
        try (var plan = new TornadoExecutionPlan(graph.snapshot())) {
            // A plan that is observed is not tuned, so it keeps its verdicts at once.
            plan.withProfiler(ProfilerMode.SILENT);
            for (int places : new int[] {LENGTH, 5, LENGTH}) {
                Arrays.setAll(targets, i -> i * 7 % places);
                plan.transferToDevice(targets);
                for (int round = 0; round < 8; round++) {
                    Console.during(plan::execute);
                    scatter(targets, from, expected);
                    assertArrayEquals(expected, to);
                }
            }
        }
    }

    private static void scatter(int[] targets, int[] from, int[] to) {
        for (@Parallel int i = 0; i < targets.length; i++) {
            to[targets[i]] = 3 * to[targets[i]] + from[i] + i;
        }
    }

    @Test
    void cursorsThatIterationsShareKeepTheirOrder() {
        assertSameAsJvm((in, out) -> {
            for (@Parallel int i = 0; i < 1000; i++) {
                out[in[i * i % 4 * 1000]++] = i;
            }
        });
    }

    @ParameterizedTest
    @ValueSource(ints = {0, 1, 2})
    void theEarliestIterationThatFailsGivesTheException(int seed) {
        var random = new Random(seed);
        int[] codes = random.ints(1 << 18, 1, 100).toArray();
        random.ints(20_000, 70_000, codes.length).forEach(i -> codes[i] = i % 2 == 0 ? 0 : i);
        int[] table = new int[100];
        int[] out = new int[codes.length];
        Task kernel = () -> {
            for (int i = 0; i < codes.length; i++) {
                out[i] = table[codes[i]] / codes[i];
            }
        };
        // The JVM is no oracle here: once the loop is hot, it throws exceptions that have no message.
        int first = 0;
        while (codes[first] > 0 && codes[first] < table.length) {
            first++;
        }
        String expected = codes[first] == 0
                ? "java.lang.ArithmeticException: / by zero"
                : "java.lang.ArrayIndexOutOfBoundsException: Index " + first + " out of bounds for length 100";
        var actual = assertThrows(RuntimeException.class, () -> Oracle.onDevice(kernel, out));
        assertEquals(expected, actual.toString());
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
