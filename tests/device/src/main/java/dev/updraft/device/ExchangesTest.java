package dev.updraft.device;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertSame;
import static uk.ac.manchester.tornado.api.enums.DataTransferMode.EVERY_EXECUTION;
import static uk.ac.manchester.tornado.api.enums.DataTransferMode.FIRST_EXECUTION;
import static uk.ac.manchester.tornado.api.enums.DataTransferMode.UNDER_DEMAND;

import dev.updraft.Updraft;
import java.util.List;
import java.util.Random;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.TornadoExecutionPlan;
import uk.ac.manchester.tornado.api.annotations.Parallel;

/** Tasks swap the arrays that fields or a few elements hold. */
final class ExchangesTest {
    private static final int N = 500;

    static final class Wave {
        final long[] seen = new long[N];
        long[] previous = new long[N];
        long[] current = LongStream.range(0, N).toArray();
        long[] next = new long[N];

        void step() {
            for (@Parallel int i = 1; i < N - 1; i++) {
                next[i] = current[i - 1] + 2 * current[i + 1] - previous[i];
            }
            long[] spare = previous;
            previous = current;
            current = next;
            next = spare;
        }

        void run(int steps) {
            for (int step = 0; step < steps; step++) {
                step();
            }
        }

        void look() {
            for (@Parallel int i = 0; i < N; i++) {
                seen[i] += current[i];
            }
        }

        void assertLike(Wave expected) {
            assertArrayEquals(expected.previous, previous);
            assertArrayEquals(expected.current, current);
            assertArrayEquals(expected.seen, seen);
        }
    }

    @Test
    void theHostsFieldsEndAsOnTheJvm() {
        var wave = new Wave();
        var twin = new Wave();
        long[] first = wave.current;
        for (int steps : new int[] {0, 1, 7, 4}) {
            Updraft.run(() -> wave.run(steps));
            twin.run(steps);
            wave.assertLike(twin);
        }
        assertSame(first, wave.current);
    }

    @Test
    void laterTasksGraphsAndExecutionsSeeTheSwap() throws Exception {
        var wave = new Wave();
        var twin = new Wave();
        TaskGraph steps = new TaskGraph("steps")
                .task("before", wave::look)
                .task("first", wave::step)
                .task("second", wave::step)
                .task("after", wave::look)
                .persistOnDevice(wave);
        TaskGraph last = new TaskGraph("last")
                .consumeFromDevice(wave)
                .task("look", wave::look)
                .transferToHost(EVERY_EXECUTION, wave);
        try (var plan = new TornadoExecutionPlan(steps.snapshot(), last.snapshot())) {
            for (int execution = 0; execution < 4; execution++) {
                plan.execute();
                twin.look();
                twin.run(2);
                twin.look();
                twin.look();
                assertArrayEquals(twin.seen, wave.seen);
            }
        }
    }

    @Test
    void twoLevelsOfAGridAreSwapped() {
        int[][][] levels = {new int[20][30], new int[20][30]};
        int[][] first = levels[0];
        Updraft.run(() -> {
            for (int step = 0; step < 5; step++) {
                for (@Parallel int i = 1; i < 20; i++) {
                    for (@Parallel int j = 0; j < 30; j++) {
                        levels[1][i][j] = levels[0][i - 1][j] + j;
                    }
                }
                int[][] spare = levels[0];
                levels[0] = levels[1];
                levels[1] = spare;
            }
        });
        assertSame(first, levels[1]);
        assertEquals(5 * 7, levels[0][10][7]);
        assertEquals(4 * 7, first[10][7]);
    }

    /** Gaussian elimination, as textbooks have it. */
    private static void eliminate(double[][] a) {
        for (int p = 0; p < a.length; p++) {
            int best = p;
            for (int i = p + 1; i < a.length; i++) {
                best = Math.abs(a[i][p]) > Math.abs(a[best][p]) ? i : best;
            }
            double[] row = a[p];
            a[p] = a[best];
            a[best] = row;
            for (@Parallel int i = p + 1; i < a.length; i++) {
                double factor = a[i][p] / a[p][p];
                for (int j = p + 1; j < a.length; j++) {
                    a[i][j] -= factor * a[p][j];
                }
            }
        }
    }

    private static double[][] matrix() {
        var random = new Random(1);
        return Stream.generate(() -> random.doubles(30).toArray()).limit(30).toArray(double[][]::new);
    }

    @Test
    void theRowsOfAMatrixAreSwapped() {
        double[][] actual = matrix();
        double[][] expected = matrix();
        List<double[]> actualRows = List.of(actual);
        List<double[]> expectedRows = List.of(expected);
        Updraft.run(ExchangesTest::eliminate, actual);
        eliminate(expected);
        assertArrayEquals(expected, actual);
        assertEquals(
                Stream.of(expected).map(expectedRows::indexOf).toList(),
                Stream.of(actual).map(actualRows::indexOf).toList());
    }

    @Test
    void swappedRowsMayStayOnTheDevice() throws Exception {
        for (int mode : new int[] {EVERY_EXECUTION, UNDER_DEMAND}) {
            double[][] actual = matrix();
            double[][] expected = matrix();
            TaskGraph graph = new TaskGraph("g")
                    .transferToDevice(FIRST_EXECUTION, (Object) actual)
                    .task("t", ExchangesTest::eliminate, actual)
                    .transferToHost(mode, (Object) actual);
            try (var plan = new TornadoExecutionPlan(graph.snapshot())) {
                for (int execution = 0; execution < 4; execution++) {
                    var result = plan.execute();
                    eliminate(expected);
                    if (execution % 2 == 1) {
                        result.transferToHost((Object) actual);
                        assertArrayEquals(expected, actual);
                    }
                }
            }
        }
    }
}
