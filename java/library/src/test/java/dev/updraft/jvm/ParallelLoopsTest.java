package dev.updraft.jvm;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static uk.ac.manchester.tornado.api.enums.DataTransferMode.EVERY_EXECUTION;

import dev.updraft.Updraft;
import dev.updraft.kernel.Intrinsics;
import java.io.ByteArrayOutputStream;
import java.io.PrintStream;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.Set;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.IntSupplier;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.TornadoExecutionPlan;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.annotations.Reduce;
import uk.ac.manchester.tornado.api.common.TornadoFunctions.Task2;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;
import uk.ac.manchester.tornado.api.types.matrix.Matrix2DInt;

/** Which loops the JVM device spreads over the cores. Every one must give what plain Java gives. */
class ParallelLoopsTest {
    private static final int SIDE = Math.max(24, Workers.CORES + 1);
    private static final int N = SIDE * SIDE;

    /** Every loop that runs in order is explained, so one that is not has been spread. */
    private record Outcome(String notices) {
        boolean outlined() {
            return notices.isEmpty();
        }
    }

    private static Outcome run(Task2<int[], int[]> kernel, boolean aliased) {
        int[][] expected = inputs(aliased);
        int[][] actual = inputs(aliased);
        kernel.apply(expected[0], expected[1]);

        // A loop that was found to be short is not studied again.
        Kernel.forget(kernel.getClass(), Set.of(ParallelLoopsTest.class, Layout.class, Scaler.class));
        TaskGraph graph = new TaskGraph("g")
                .task("t", kernel, actual[0], actual[1])
                .transferToHost(EVERY_EXECUTION, actual[0], actual[1]);
        PrintStream err = System.err;
        var notices = new ByteArrayOutputStream();
        System.setErr(new PrintStream(notices, true, StandardCharsets.UTF_8));
        System.setProperty("updraft.explain", "true");

        try {
            new TornadoExecutionPlan(graph.snapshot())
                    .withDevice(Updraft.jvmDevice())
                    .execute();
        } finally {
            System.setErr(err);
            System.clearProperty("updraft.explain");
        }
        assertArrayEquals(expected, actual);
        return new Outcome(notices.toString(StandardCharsets.UTF_8));
    }

    private static int[][] inputs(boolean aliased) {
        int[] a = IntStream.range(0, N).map(i -> i * 7 % 31).toArray();
        return new int[][] {a, aliased ? a : new int[N]};
    }

    private record Cell(int value) {
        private Cell twice() {
            return new Cell(2 * value);
        }
    }

    private static final class Body {
        int mass = 1;
        int speed;
    }

    private static final int[] STATIC = new int[N + 1];

    private static class Scaler {
        private final int factor;

        Scaler(int factor) {
            this.factor = factor;
        }

        void scale(int[] a, int[] b) {
            for (@Parallel int i = 0; i < a.length; i++) {
                b[i] = a[i] * factor + 1;
            }
        }
    }

    private static final class Negator extends Scaler {
        Negator() {
            super(1);
        }

        @Override
        void scale(int[] a, int[] b) {
            Arrays.setAll(b, i -> -a[i]);
        }
    }

    static List<Task2<int[], int[]>> independentLoops() {
        return List.of(
                new Scaler(3)::scale,
                (a, b) -> new Scaler(a[1]).scale(a, b),
                (a, b) -> {
                    for (@Parallel int i = N - 1; i >= 0; i -= 3) {
                        b[i] += a[i] + 1;
                    }
                },
                (a, b) -> {
                    int stride = a[1];
                    for (@Parallel long i = 5; i <= N - 1; i += stride) {
                        b[(int) i] += 1;
                    }
                },
                (a, b) -> {
                    for (@Parallel int i = 0; i < SIDE; i++) {
                        for (@Parallel int j = 0; j < SIDE; j++) {
                            int at = i * SIDE + j;
                            b[at] = i == 0 || j == 0 ? 1 : a[at - SIDE] + a[at - 1];
                        }
                    }
                },
                (a, b) -> {
                    for (@Parallel int i = 0; i < N; i++) {
                        int row = i / SIDE;
                        b[row * SIDE + i % SIDE] = row + 1;
                    }
                },
                (a, b) -> {
                    for (@Parallel int i = 0; i < N / 2; i++) {
                        a[i << 1] += a[2 * i + 1] + 1;
                    }
                },
                (a, b) -> {
                    int scratch = 0;
                    int i;
                    for (i = 0; i < N; i++) {
                        Intrinsics.parallel();
                        scratch = new Cell(a[i]).twice().value();
                        b[i] = scratch + 1;
                    }
                    a[0] = i;
                },
                (a, b) -> {
                    for (@Parallel int i = 0; i < N; i++) {
                        try {
                            b[i] = i / a[i];
                        } catch (ArithmeticException e) {
                            b[i] = -1;
                        }
                    }
                },
                (a, b) -> {
                    int side = b.length / SIDE;
                    for (@Parallel int i = 0; i < SIDE; i++) {
                        for (int j = 0; j <= i; j++) {
                            b[i * side + j] = a[j];
                        }
                        for (int j = side - 1; j >= 0; j--) {
                            b[i * side + j] += 1;
                        }
                    }
                },
                (a, b) -> {
                    int[][] rows = new int[SIDE][SIDE];
                    for (@Parallel int i = 0; i < SIDE; i++) {
                        for (int j = 0; j < SIDE; j++) {
                            rows[i][a[i * SIDE + j] % SIDE]++;
                        }
                    }
                    Arrays.setAll(b, i -> rows[i / SIDE][i % SIDE]);
                },
                (a, b) -> {
                    Body[] bodies = Stream.generate(Body::new).limit(N).toArray(Body[]::new);
                    for (@Parallel int i = 0; i < N; i++) {
                        for (Body other : bodies) {
                            bodies[i].speed += other.mass * a[i];
                        }
                    }
                    Arrays.setAll(b, i -> bodies[i].speed);
                },
                (a, b) -> {
                    Cell[] cells = new Cell[N];
                    for (@Parallel int i = 0; i < N; i++) {
                        cells[i] = new Cell(a[i]);
                    }
                    Arrays.setAll(b, i -> cells[i].value());
                });
    }

    @ParameterizedTest
    @MethodSource
    void independentLoops(Task2<int[], int[]> kernel) {
        assertEquals(new Outcome(""), run(kernel, false));
    }

    static List<Task2<int[], int[]>> dependentLoopsRunInOrderWithOneNotice() {
        return List.of(
                (a, b) -> {
                    for (@Parallel int i = 0; i < N; i++) {
                        b[0] += a[i] + 1;
                    }
                },
                (a, b) -> {
                    for (@Parallel int i = 1; i < N; i++) {
                        a[i] += a[i - 1] + 1;
                    }
                },
                (a, b) -> {
                    for (@Parallel int i = 1; i < SIDE; i++) {
                        for (int j = 0; j < SIDE; j++) {
                            a[i * SIDE + j] += a[(i - 1) * SIDE + j] + 1;
                        }
                    }
                },
                (a, b) -> {
                    int sum = 0;
                    for (@Parallel int i = 0; i < N; i++) {
                        sum += a[i] + 1;
                        b[i] = sum;
                    }
                },
                (a, b) -> {
                    for (@Parallel int i = 0; i < N; i++) {
                        if (a[i] == 30) {
                            break;
                        }
                        b[i] = 1;
                    }
                });
    }

    @ParameterizedTest
    @MethodSource
    void dependentLoopsRunInOrderWithOneNotice(Task2<int[], int[]> kernel) {
        Outcome outcome = run(kernel, false);
        assertFalse(outcome.outlined());
        assertEquals(1, outcome.notices().lines().count(), outcome.notices());
        assertTrue(
                outcome.notices().matches("(?s).*ParallelLoopsTest.java:\\d+\\) runs in order: .*"), outcome.notices());
    }

    private static void sum(int[] a, @Reduce int[] b) {
        for (@Parallel int i = 0; i < N; i++) {
            b[0] += a[i] + 1;
        }
    }

    static List<Task2<int[], int[]>> loopsWithNoProofRunInOrder() {

        return List.of(
                ParallelLoopsTest::sum,
                (a, b) -> {
                    for (@Parallel int i = 0; i < SIDE - 1; i++) {
                        int j = 0;
                        for (; j < SIDE; j++) {
                            b[i * SIDE + j]++;
                        }
                        b[i * SIDE + j] = i;
                    }
                },
                (a, b) -> {
                    int[][] rows = new int[N][];
                    Arrays.setAll(rows, i -> i == 7 || i == N - 1 ? b : new int[1]);
                    for (@Parallel int i = 0; i < N; i++) {
                        rows[i][0] = i;
                    }
                },
                (a, b) -> {
                    int[][] rows = new int[N][1];
                    for (@Parallel int i = 0; i < N; i++) {
                        rows[i] = b;
                        rows[i][0] = i;
                    }
                },
                (a, b) -> {
                    int[] alias = STATIC;
                    for (@Parallel int i = 0; i < N; i++) {
                        alias[i + 1] = STATIC[i] + 1;
                    }
                    b[0] = STATIC[N];
                },
                (a, b) -> {
                    var random = new Random(1);
                    for (@Parallel int i = 0; i < N; i++) {
                        b[i] = random.nextInt();
                    }
                },
                (a, b) -> {
                    IntSupplier next = new AtomicInteger()::getAndIncrement;
                    for (@Parallel int i = 0; i < N; i++) {
                        b[i] = next.getAsInt();
                    }
                },
                (a, b) -> {
                    for (@Parallel int i = 0; i < N; i++) {
                        b[(i + 2) / 3] += a[i];
                    }
                },
                (a, b) -> {
                    for (@Parallel int i = 0; i < N; i++) {
                        b[i * 65_536 * 65_536] += a[i];
                    }
                },
                (a, b) -> {
                    for (@Parallel int i = 0; i < N; i++) {
                        int[][] holder = {b};
                        holder[0][0] += a[i];
                    }
                },
                (a, b) -> {
                    int[][] rows = {a, b};
                    for (@Parallel int i = 1; i < N; i++) {
                        rows[a[0] == 0 ? 1 : i % 2][0] += 1;
                    }
                },
                (a, b) -> {
                    int[][] rows = new int[N][];
                    Arrays.fill(rows, b);
                    for (@Parallel int i = 0; i < N; i++) {
                        rows[i / 2][0] += 1;
                    }
                },
                (a, b) -> {
                    for (@Parallel int i = 1; i < N; i++) {
                        (i > 5 ? a : b)[i] = a[i - 1] + 1;
                    }
                },
                (a, b) -> {
                    for (@Parallel int i = 0; i < N; i++) {
                        b[a[i]] += 1;
                    }
                },
                (a, b) -> {
                    for (@Parallel int i = 0; i < N; i++) {
                        int bin = i % 4;
                        b[bin] += a[i] > 9 ? 1 : 2;
                    }
                },
                (a, b) -> {
                    for (@Parallel int i = 0; i < N; i++) {
                        a[i] = a[N - 1 - i] + 1;
                    }
                },
                (a, b) -> {
                    b[5] = N;
                    for (@Parallel int i = 0; i < b[5]; i++) {
                        b[i] = 9 + 1;
                    }
                },
                (a, b) -> {
                    try {
                        for (@Parallel int i = 0; i < N; i++) {
                            b[i] = 1 / (a[i] - 30);
                        }
                    } catch (ArithmeticException e) {
                        a[0] = -1;
                    }
                });
    }

    @ParameterizedTest
    @MethodSource
    void loopsWithNoProofRunInOrder(Task2<int[], int[]> kernel) {
        assertFalse(run(kernel, false).outlined());
    }

    static List<Task2<int[], int[]>> writesThroughOtherCodeComeBack() {
        Scaler overridden = new Negator();
        return List.of(
                (a, b) -> overridden.scale(a, b),
                (a, b) -> Arrays.setAll(new int[N], i -> b[i] = a[i]),
                (a, b) -> IntStream.range(0, N).forEach(i -> b[i] = a[i]),
                (a, b) -> List.of(a, b).getLast()[3] = 7,
                (a, b) -> (new int[][] {a, b})[a[1] % 2][3] = 7,
                (a, b) -> System.arraycopy(a, 0, b, 1, 9),
                (a, b) -> Arrays.sort(a));
    }

    @ParameterizedTest
    @MethodSource
    void writesThroughOtherCodeComeBack(Task2<int[], int[]> kernel) {
        assertEquals("", run(kernel, false).notices());
    }

    @Test
    void aliasedArgumentsAreJudgedAsOneArray() {
        Task2<int[], int[]> shift = (a, b) -> {
            for (@Parallel int i = 1; i < N; i++) {
                b[i] = a[i - 1] + 1;
            }
        };
        assertTrue(run(shift, false).outlined());
        assertFalse(run(shift, true).outlined());
    }

    private record Layout(int rowStride, int columnStride, int distance) {
        /** Adds to each element of a square the one that lies {@code distance} further on. */
        void add(int[] a, int[] b) {
            int side = (int) Math.sqrt(a.length) / 4;
            for (@Parallel int i = 0; i < side; i++) {
                for (int j = side - 1; j >= 0; j--) {
                    int at = i * rowStride + j * columnStride;
                    a[at] += a[at + distance] + 1;
                }
            }
        }
    }

    @Test
    void indicesAreJudgedForTheirActualSizes() {
        int side = SIDE / 4;
        for (Layout apart : List.of(
                new Layout(side, 1, 0),
                new Layout(1, side, 0),
                new Layout(side, 1, side * side),
                new Layout(2 * side, 2, 1))) {
            assertTrue(run(apart::add, false).outlined(), apart::toString);
        }
        for (Layout meeting : List.of(
                new Layout(side - 1, 1, 0),
                new Layout(1, side - 1, 0),
                new Layout(0, 1, 0),
                new Layout(side, 1, 1),
                new Layout(side, 1, side * side - 1))) {
            assertFalse(run(meeting::add, false).outlined(), meeting::toString);
        }
    }

    private static void shift(Matrix2DInt from, Matrix2DInt to) {
        for (@Parallel int i = 1; i < from.size(); i++) {
            to.set(0, i, from.get(0, i - 1) + 1);
        }
    }

    /** Shifts between two views of one array, of which the second starts {@code distance} elements later. */
    private static Task2<int[], int[]> shiftingViews(int distance) {
        return (a, b) -> {
            MemorySegment whole = IntArray.fromArray(a).getSegment();
            long bytes = (long) Integer.BYTES * SIDE;
            var from = new Matrix2DInt(1, SIDE, IntArray.wrap(whole.asSlice(0, bytes)));
            var to = new Matrix2DInt(1, SIDE, IntArray.wrap(whole.asSlice((long) Integer.BYTES * distance, bytes)));
            shift(from, to);
            System.arraycopy(whole.toArray(ValueLayout.JAVA_INT), 0, b, 0, N);
        };
    }

    @Test
    void viewsAreJudgedByTheMemoryThatTheyShare() {
        assertTrue(run(shiftingViews(SIDE), false).outlined());
        assertFalse(run(shiftingViews(1), false).outlined());
        assertFalse(run(shiftingViews(0), false).outlined());
    }

    private static void divide(int[] a) {
        for (@Parallel int i = 0; i < 100_000; i++) {
            a[i] = Math.negateExact(i);
        }
    }

    @Test
    void theFirstFailureIsThrownWithItsSourceLine() {
        var expected = assertThrows(ArrayIndexOutOfBoundsException.class, () -> divide(new int[70_000]));
        TaskGraph graph = new TaskGraph("g").task("t", ParallelLoopsTest::divide, new int[70_000]);
        var plan = new TornadoExecutionPlan(graph.snapshot()).withDevice(Updraft.jvmDevice());
        var actual = assertThrows(ArrayIndexOutOfBoundsException.class, plan::execute);
        assertEquals(expected.getMessage(), actual.getMessage());
        assertEquals(expected.getStackTrace()[0].getLineNumber(), actual.getStackTrace()[0].getLineNumber());
        assertEquals("divide", actual.getStackTrace()[0].getMethodName());
    }

    @Test
    void aLoopThatFailsLeavesWhatItWouldInOrder() {
        assertTrue(run(ParallelLoopsTest::catchInCaller, false).outlined());
    }

    private static void failEarly(int[] b) {
        for (@Parallel int i = 0; i < N; i++) {
            b[i] += 1 + N / (i - 1);
        }
    }

    private static void catchInCaller(int[] a, int[] b) {
        try {
            failEarly(b);
        } catch (ArithmeticException e) {
            a[0] = -1;
        }
    }

    private static final class Table {
        static final int[] SQUARES = new int[200_000];

        static {
            TaskGraph graph =
                    new TaskGraph("g").task("t", Table::fill, SQUARES).transferToHost(EVERY_EXECUTION, SQUARES);
            new TornadoExecutionPlan(graph.snapshot())
                    .withDevice(Updraft.jvmDevice())
                    .execute();
        }

        static void fill(int[] out) {
            for (@Parallel int i = 0; i < out.length; i++) {
                out[i] = square(i % 1000);
            }
        }

        static int square(int x) {
            return x * x;
        }
    }

    @Test
    @Timeout(value = 60, threadMode = Timeout.ThreadMode.SEPARATE_THREAD)
    void aPlanInAStaticInitialiserDoesNotDeadlock() {
        assertEquals(999 * 999, Table.SQUARES[199_999]);
    }
}
