package dev.updraft.device;

import static dev.updraft.device.Oracle.assertSameAsJvm;
import static dev.updraft.device.Oracle.graphOf;
import static dev.updraft.device.Oracle.onDevice;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static uk.ac.manchester.tornado.api.enums.DataTransferMode.EVERY_EXECUTION;
import static uk.ac.manchester.tornado.api.enums.DataTransferMode.FIRST_EXECUTION;

import java.util.Arrays;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.IntUnaryOperator;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.Test;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.TornadoExecutionPlan;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.common.TornadoFunctions.Task2;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;

/** Kernels read and change the objects on the Java heap that they are given. */
final class HostObjectsTest {
    enum Colour {
        RED,
        GREEN,
        BLUE
    }

    interface Shape {
        int area();
    }

    record Point(short x, long y) {}

    record Square(Point corner, int side, Colour colour) implements Shape {
        @Override
        public int area() {
            return side * side + (colour == Colour.GREEN ? corner.x : (int) corner.y);
        }
    }

    @SuppressWarnings("ArrayRecordComponent") // Arrays inside members are under test.
    record Polygon(byte[] sides) implements Shape {
        @Override
        public int area() {
            int sum = 0;
            for (byte side : sides) {
                sum += side;
            }
            return sum;
        }
    }

    record Tree(int key, @Nullable Tree left, @Nullable Tree right) {
        int sumBelow(int limit) {
            int own = key < limit ? key : 0;
            return own + (left == null ? 0 : left.sumBelow(limit)) + (right == null ? 0 : right.sumBelow(limit));
        }
    }

    static final class Particle {
        float position;
        boolean moved;
    }

    static final class Settings {
        static int bias;
        int scale = 1;
        IntUnaryOperator function = x -> x;
        int[] target = new int[2];
    }

    private static Shape shape(int k) {
        return k % 3 == 0
                ? new Polygon(new byte[] {(byte) k, -3, 4})
                : new Square(new Point((short) -k, k * 5L), k, Colour.values()[k % 2]);
    }

    private static Particle[] particles(int count) {
        return IntStream.range(0, count).mapToObj(k -> new Particle()).toArray(Particle[]::new);
    }

    @Test
    void anArrayMayMixClassesNestedRecordsEnumsAndNulls() {
        Shape[] shapes = IntStream.range(0, 1000)
                .mapToObj(k -> k % 7 == 0 ? null : shape(k))
                .toArray(Shape[]::new);
        assertSameAsJvm(x -> shapes[x * 5] == null ? -1 : shapes[x * 5].area());
        assertThrows(NullPointerException.class, () -> onDevice(x -> shapes[x].area(), 14));
    }

    @Test
    void arraysMayHaveThreeRaggedDimensions() {
        double[][][] cube = {{{1, 2}, {}, {3}}, {}, {{4, 5, 6}}};
        assertSameAsJvm(x -> {
            double sum = 0;
            for (double[] row : cube[x % 3]) {
                sum += row.length == 0 ? 100 : row[x % row.length];
            }
            return (int) sum;
        });
    }

    @Test
    void aRectangularArrayMayBecomeRagged() throws Exception {
        int[][][] cube = new int[3][2][4];
        int[] sums = new int[3];
        TaskGraph graph = graphOf(
                () -> {
                    for (@Parallel int i = 0; i < cube.length; i++) {
                        for (int[] row : cube[i]) {
                            sums[i] += row.length + ++row[row.length - 1];
                        }
                    }
                },
                cube,
                sums);
        try (var plan = new TornadoExecutionPlan(graph.snapshot())) {
            plan.execute();
            assertArrayEquals(new int[] {10, 10, 10}, sums);
            cube[1][0] = new int[] {7};
            plan.execute();
            assertArrayEquals(new int[] {22, 25, 22}, sums);
            assertArrayEquals(new int[] {0, 0, 0, 2}, cube[2][1]);
        }
    }

    @Test
    void arraysMayHoldOffHeapArraysAndLambdas() {
        IntArray[] layers = {IntArray.fromElements(1, 2), IntArray.fromElements(3, 4, 5)};
        int offset = Integer.parseInt("3");
        IntUnaryOperator[] steps = {x -> x + offset, x -> x * 2, Math::negateExact};
        assertSameAsJvm(x -> steps[x % 3].applyAsInt(layers[x % 2].get(x % layers[x % 2].getSize())));
    }

    @Test
    void aTreeMayBeSearchedAndWalked() {
        Tree leaf = new Tree(150, null, null);
        Tree root = new Tree(100, new Tree(50, new Tree(7, null, null), null), new Tree(120, null, leaf));
        assertSameAsJvm(x -> {
            int depth = 0;
            for (Tree node = root; node != null && node.key != x; node = x < node.key ? node.left : node.right) {
                depth++;
            }
            return depth + 10 * root.sumBelow(x);
        });
    }

    @Test
    void fieldsOfAnArraysObjectsComeBack() {
        Particle[] particles = particles(1000);
        onDevice(
                () -> {
                    for (@Parallel int i = 0; i < particles.length; i++) {
                        particles[i].position += i;
                        particles[i].moved = i % 2 == 0;
                    }
                },
                (Object) particles);
        for (int i = 0; i < particles.length; i++) {
            assertEquals(i, particles[i].position);
            assertEquals(i % 2 == 0, particles[i].moved);
        }
    }

    @Test
    void anObjectThatIsReachedInSeveralWaysStaysOne() {
        Particle[] particles = particles(4);
        particles[3] = particles[1];
        Particle first = particles[0];
        onDevice(
                () -> {
                    for (Particle particle : particles) {
                        particle.position += 1;
                    }
                },
                (Object) particles);
        assertEquals(2, particles[1].position);
        onDevice(
                () -> {
                    first.position *= 5;
                    particles[2].position = particles[0].position + particles[3].position;
                },
                particles,
                first);
        assertEquals(7, particles[2].position);
    }

    record Sample(@Nullable Point where, double level, boolean isPeak, char unit) {}

    private static void sample(Point[] points, @Nullable Sample[] samples) {
        for (@Parallel int i = 1; i < points.length; i++) {
            samples[i] = i % 5 == 0 ? null : new Sample(i % 3 == 0 ? null : points[i], -i / 3.0, i % 2 == 0, (char) -i);
        }
    }

    private static void swapPairs(@Nullable Sample[] samples, int[] peaks) {
        for (@Parallel int i = 1; i < samples.length / 2; i++) {
            Sample first = samples[2 * i];
            samples[2 * i] = samples[2 * i + 1];
            samples[2 * i + 1] = first;
            peaks[i] = first != null && first.isPeak ? first.unit : 0;
        }
    }

    private static void countNulls(@Nullable Sample[] samples, int[] counts) {
        for (Sample sample : samples) {
            counts[0] += sample == null ? 1 : 0;
        }
    }

    @Test
    void recordsThatTasksStoreReachLaterTasksAndTheHost() {
        Point[] points = IntStream.range(0, 600)
                .mapToObj(k -> new Point((short) -k, (-7L * k) << 28))
                .toArray(Point[]::new);
        Sample[] expected = new Sample[points.length];
        Sample untouched = new Sample(null, 1, true, 'm');
        expected[0] = untouched;
        Sample[] samples = expected.clone();
        int[] expectedCounts = new int[points.length];
        int[] counts = expectedCounts.clone();
        sample(points, expected);
        swapPairs(expected, expectedCounts);
        countNulls(expected, expectedCounts);
        Oracle.execute(new TaskGraph("s0")
                .task("sample", HostObjectsTest::sample, points, samples)
                .task("swap", HostObjectsTest::swapPairs, samples, counts)
                .task("count", HostObjectsTest::countNulls, samples, counts)
                .transferToHost(EVERY_EXECUTION, samples, counts));
        assertArrayEquals(expected, samples);
        assertArrayEquals(expectedCounts, counts);
        assertSame(untouched, samples[0]);
    }

    @Test
    void sharedRowsStayShared() {
        int[] row = {1, 2};
        int[][] matrix = {row, {3, 4}, row};
        onDevice(
                () -> {
                    for (int[] each : matrix) {
                        each[1] += 10;
                    }
                },
                (Object) matrix);
        assertArrayEquals(new int[] {1, 22}, row);
        onDevice(
                () -> {
                    row[0] = 9;
                    matrix[1][0] = matrix[2][0];
                },
                matrix,
                row);
        assertArrayEquals(new int[] {9, 14}, matrix[1]);
    }

    @Test
    void aLaterTaskSeesWhatAnEarlierOneWroteThroughAnotherWay() {
        int[][] matrix = {{1, 2}, {3, 4}};
        int[] row = matrix[1];
        int[] result = new int[1];
        Oracle.execute(new TaskGraph("s0")
                .transferToDevice(EVERY_EXECUTION, matrix, row)
                .task("write", () -> matrix[1][0] = 30)
                .task("read", () -> result[0] = row[0])
                .transferToHost(EVERY_EXECUTION, matrix, result));
        assertEquals(30, result[0]);
    }

    @Test
    void fieldsAreReadAtEachExecution() throws Exception {
        Settings settings = new Settings();
        Settings.bias = 0;
        TaskGraph graph = graphOf(
                () -> settings.target[1] = settings.function.applyAsInt(7) * settings.scale + Settings.bias, settings);
        try (var plan = new TornadoExecutionPlan(graph.snapshot())) {
            plan.execute();
            assertEquals(7, settings.target[1]);
            settings.scale = 3;
            Settings.bias = 100;
            plan.execute();
            assertEquals(121, settings.target[1]);
            settings.function = x -> -x;
            settings.target = new int[5];
            plan.execute();
            assertArrayEquals(new int[] {0, 79, 0, 0, 0}, settings.target);
        }
    }

    @Test
    void anArrayThatIsUploadedAgainMayHaveChangedItsShape() throws Exception {
        for (int mode : new int[] {EVERY_EXECUTION, FIRST_EXECUTION}) {
            Shape[] shapes = {shape(1), shape(2)};
            Settings settings = new Settings();
            TaskGraph graph = new TaskGraph("s0")
                    .transferToDevice(mode, (Object) shapes)
                    .task("t0", () -> settings.target[0] = shapes[0].area() * settings.scale)
                    .transferToHost(EVERY_EXECUTION, settings.target);
            try (var plan = new TornadoExecutionPlan(graph.snapshot())) {
                for (settings.scale = 1; settings.scale < 5; settings.scale++) {
                    plan.execute();
                    assertEquals(shape(1).area() * settings.scale, settings.target[0]);
                }
                shapes[0] = shape(3);
                if (mode == FIRST_EXECUTION) {
                    plan.freeDeviceMemory();
                }
                plan.execute();
                assertEquals(shape(3).area() * 5, settings.target[0]);
            }
        }
    }

    @Test
    void aLaterTaskSeesAFieldThatAnEarlierOneWrote() {
        Settings settings = new Settings();
        Oracle.execute(new TaskGraph("s0")
                .task("before", () -> settings.target[0] = settings.scale)
                .task("write", () -> settings.scale = 6)
                .task("after", () -> settings.target[1] = settings.scale)
                .transferToHost(EVERY_EXECUTION, settings));
        assertArrayEquals(new int[] {1, 6}, settings.target);
        assertEquals(6, settings.scale);
    }

    @Test
    @SuppressWarnings("UnnecessaryAsync") // The trips of a parallel loop share the counter.
    void atomicNumbersCountEveryTrip() {
        AtomicInteger tickets = new AtomicInteger(10);
        AtomicLong largest = new AtomicLong();
        int[] drawn = new int[500];
        int[] own = new int[500];
        onDevice(
                () -> {
                    for (@Parallel int i = 0; i < drawn.length; i++) {
                        drawn[i] = tickets.getAndIncrement();
                        largest.accumulateAndGet(i, Math::max);
                    }
                    AtomicInteger counter = new AtomicInteger(9);
                    for (@Parallel int i = 0; i < own.length; i++) {
                        own[i] = counter.incrementAndGet();
                    }
                },
                tickets,
                largest,
                drawn,
                own);
        Arrays.sort(drawn);
        Arrays.sort(own);
        assertArrayEquals(IntStream.range(10, 510).toArray(), drawn);
        assertArrayEquals(drawn, own);
        assertEquals(510, tickets.get());
        assertEquals(499, largest.get());
    }

    @Test
    void aClassMayImplementATaskInterface() {
        final class Fill implements Task2<int[], Integer> {
            @Override
            public void apply(int[] target, Integer value) {
                Arrays.fill(target, value);
            }
        }
        int[] target = new int[3];
        Oracle.execute(new TaskGraph("s0").task("t0", new Fill(), target, 4).transferToHost(EVERY_EXECUTION, target));
        assertArrayEquals(new int[] {4, 4, 4}, target);
    }
}
