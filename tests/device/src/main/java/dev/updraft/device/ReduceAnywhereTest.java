package dev.updraft.device;

import static dev.updraft.device.Oracle.assertSameAsJvm;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static uk.ac.manchester.tornado.api.enums.DataTransferMode.EVERY_EXECUTION;

import dev.updraft.Updraft;
import java.util.Arrays;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.TornadoExecutionPlan;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.annotations.Reduce;

/** {@code @Reduce} on variables, new arrays and fields. Halves add up exactly, in any order. */
final class ReduceAnywhereTest {
    private static final int N = 40_000;
    private static final double TOTAL = 3 + N * (N - 1.0) / 4;

    static final class Sums {
        @Reduce
        double energy = 3;

        @Reduce
        final double[] cell = {3};

        void add() {
            for (@Parallel int i = 0; i < N; i++) {
                energy += i / 2.0;
                cell[0] += i / 2.0;
            }
        }
    }

    private static void addTo(@Reduce double[] sum) {
        for (@Parallel int i = 0; i < N; i++) {
            sum[0] += i / 2.0;
        }
    }

    @Test
    void theTasksOwnTotals() {
        double[] out = new double[4];
        Updraft.run(() -> {
            @Reduce double sum = 3;
            for (@Parallel int i = 0; i < N; i++) {
                sum += i / 2.0;
            }
            double[] cell = {3};
            addTo(cell);
            var sums = new Sums();
            sums.add();
            out[0] = sum;
            out[1] = cell[0];
            out[2] = sums.energy;
            out[3] = sums.cell[0];
        });
        assertArrayEquals(new double[] {TOTAL, TOTAL, TOTAL, TOTAL}, out);
    }

    @Test
    void eachThreadHasItsOwnTotal() {
        assertSameAsJvm(x -> {
            @Reduce float sum = x;
            for (@Parallel int i = 0; i < x; i++) {
                sum += i / 2f;
            }
            return (int) (2 * sum);
        });
    }

    @Test
    void eachIterationMayHaveTotalsOfItsOwn() {
        double[] out = new double[100];
        Console console = Console.during(() -> Updraft.run(() -> {
            for (@Parallel int row = 0; row < out.length; row++) {
                double[] cell = {3};
                addTo(cell);
                @Reduce double sum = cell[0];
                for (@Parallel int i = 0; i < row; i++) {
                    sum += 0.5;
                }
                out[row] = sum;
            }
        }));
        assertArrayEquals(
                IntStream.range(0, 100).mapToDouble(row -> TOTAL + row / 2.0).toArray(), out);
        assertEquals("", console.err());
    }

    private static void addRows(float[] x, int n, float[] marked, float[] plain) {
        for (@Parallel int row = 0; row < marked.length; row++) {
            @Reduce float sum = 0;
            for (@Parallel int i = row * n; i < row * n + n; i++) {
                sum += x[i];
            }
            marked[row] = sum;
            @Reduce float twice = 0;
            float ordered = 0;
            for (int i = 0; i < n; i++) {
                twice += 2 * x[row * n + i];
                ordered += x[row * n + i];
            }
            plain[row] = twice > 0 ? ordered : -1;
        }
    }

    @Test
    void aFewLongRowsAreAddedInRunsButUnmarkedSumsKeepTheirOrder() {
        Oracle.assumeCompiled();
        int n = 400_001;
        float[] x = new float[3 * n];
        Arrays.fill(x, 1);
        // In Java's order, each one that follows this is lost.
        x[n] = 1 << 24;
        float[] marked = new float[3];
        float[] plain = new float[3];
        Updraft.run(ReduceAnywhereTest::addRows, x, n, marked, plain);
        assertArrayEquals(new float[] {n, 1 << 24, n}, plain);
        assertEquals(n, marked[0]);
        assertEquals((1 << 24) + n, marked[1], 4096);
        assertEquals(n, marked[2]);
    }

    @Test
    void aFieldGoesOnFromTheLastExecution() throws Exception {
        var sums = new Sums();
        TaskGraph graph = new TaskGraph("g").task("t", sums::add).transferToHost(EVERY_EXECUTION, sums);
        try (var plan = new TornadoExecutionPlan(graph.snapshot())) {
            plan.execute();
            plan.execute();
        }
        assertEquals(2 * TOTAL - 3, sums.energy);
        assertEquals(2 * TOTAL - 3, sums.cell[0]);
    }
}
