package dev.updraft.device;

import static dev.updraft.device.PlanKernels.ints;
import static dev.updraft.device.PlanKernels.planOf;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static uk.ac.manchester.tornado.api.enums.DataTransferMode.EVERY_EXECUTION;
import static uk.ac.manchester.tornado.api.enums.DataTransferMode.FIRST_EXECUTION;
import static uk.ac.manchester.tornado.api.enums.DataTransferMode.UNDER_DEMAND;

import dev.updraft.Bindings;
import dev.updraft.Updraft;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.annotations.Reduce;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;

/** What a device holds belongs to an array or an object, whatever the host does between executions. */
class HostChangesTest {
    @Test
    void twoResidentArraysCanSwapRoles() throws Exception {
        IntArray a = new IntArray(9);
        IntArray b = new IntArray(9);
        TaskGraph graph = new TaskGraph("g")
                .transferToDevice(FIRST_EXECUTION, a, b)
                .task("t", PlanKernels::affine, a, b, 1)
                .persistOnDevice(a, b);
        try (var plan = planOf(graph)) {
            for (int round = 0; round < 3; round++) {
                plan.execute();
                plan.execute(Bindings.of(a, b).and(b, a));
            }
            plan.execute().transferToHost(a, b);
        }
        assertEquals(List.of(6, 7), List.of(a.get(8), b.get(8)));
    }

    private static final class Settings {
        static int offset;
        final int[] out = new int[8];
        final int[][] tables = {{1}, {2}};
        int factor = 1;
        int[] extra;
        Settings inner;

        void fill() {
            for (@Parallel int i = 0; i < out.length; i++) {
                out[i] = factor * i + offset + tables[1][0] + (extra == null ? 0 : extra[0]) + inner.factor;
            }
        }
    }

    /** A plan that has run a few times looks only at what is not final. */
    @Test
    void everyFieldAndElementThatIsNotFinalIsReadAgain() throws Exception {
        Settings settings = new Settings();
        settings.inner = new Settings();
        List<Runnable> changes = List.of(
                () -> settings.factor = 7,
                () -> Settings.offset += 100,
                () -> settings.inner.factor = 5,
                () -> settings.inner = new Settings(),
                () -> settings.inner.factor = 9,
                () -> settings.tables[1] = new int[] {30},
                () -> settings.extra = new int[] {2000},
                () -> {
                    settings.extra = null;
                    System.gc();
                });
        try (var plan =
                planOf(new TaskGraph("g").task("t", settings::fill).transferToHost(EVERY_EXECUTION, settings.out))) {
            for (Runnable change : changes) {
                for (int round = 0; round < 3; round++) {
                    plan.execute();
                }
                change.run();
                settings.fill();
                int[] expected = settings.out.clone();
                Arrays.fill(settings.out, 0);
                plan.execute();
                assertArrayEquals(expected, settings.out);
            }
        }
    }

    private static final class Body {
        final int speed;
        int place;

        Body(int speed) {
            this.speed = speed;
        }
    }

    private static void move(Body[] bodies, int[] speeds) {
        for (@Parallel int i = 0; i < bodies.length; i++) {
            bodies[i].place += bodies[i].speed;
            speeds[i] = bodies[i].speed;
        }
    }

    @ParameterizedTest
    @ValueSource(ints = {EVERY_EXECUTION, UNDER_DEMAND})
    void resultsFollowObjectsThatTheHostReordersOrReplaces(int download) throws Exception {
        Body[] bodies = IntStream.range(0, 300).mapToObj(Body::new).toArray(Body[]::new);
        int[] speeds = new int[300];
        TaskGraph graph = new TaskGraph("g")
                .task("t", HostChangesTest::move, bodies, speeds)
                .transferToHost(download, (Object) bodies)
                .transferToHost(EVERY_EXECUTION, speeds);
        try (var plan = planOf(graph)) {
            plan.execute();
            plan.execute();
            Collections.reverse(Arrays.asList(bodies));
            Body left = bodies[0];
            bodies[0] = new Body(0);
            var result = plan.execute();
            assertArrayEquals(Arrays.stream(bodies).mapToInt(body -> body.speed).toArray(), speeds);
            Collections.rotate(Arrays.asList(bodies), 7);
            result.transferToHost((Object) bodies);
            Arrays.stream(bodies).forEach(body -> assertEquals(3 * body.speed, body.place));
            assertEquals(2 * 299, left.place);
        }
    }

    private static void count(int[][] rows) {
        for (@Parallel int i = 0; i < rows.length; i++) {
            for (int j = 0; j < rows[i].length; j++) {
                rows[i][j] += 1;
            }
        }
    }

    /** So many are shared among the host's threads, the last of which gets an odd number. */
    @Test
    void oneChangeAmongManyRowsIsSeen() throws Exception {
        int[][] rows =
                IntStream.range(0, 100_003).mapToObj(i -> new int[] {i, -i}).toArray(int[][]::new);
        try (var plan = planOf(
                new TaskGraph("g").task("t", HostChangesTest::count, rows).persistOnDevice((Object) rows))) {
            plan.execute();
            rows[100_002] = new int[] {100_003, -100_001};
            plan.execute().transferToHost((Object) rows);
        }
        Updraft.run(HostChangesTest::count, rows);
        assertArrayEquals(
                IntStream.range(0, 100_003)
                        .mapToObj(i -> new int[] {i + 3, 3 - i})
                        .toArray(),
                rows);
    }

    @Test
    void rowsMayChangeTheirShapeBetweenExecutions() throws Exception {
        int[][] rows = new int[300][4];
        try (var plan = planOf(
                new TaskGraph("g").task("t", HostChangesTest::count, rows).persistOnDevice((Object) rows))) {
            plan.execute();
            plan.execute();
            rows[3] = new int[] {10};
            plan.execute().transferToHost((Object) rows);
        }
        assertArrayEquals(new int[][] {{3, 3, 3, 3}, {11}, {3, 3, 3, 3}}, Arrays.copyOfRange(rows, 2, 5));
        for (int length = 0; length < 4; length++) {
            rows[5] = new int[length];
            Updraft.run(HostChangesTest::count, rows);
            assertArrayEquals(PlanKernels.tabulate(length, _ -> 1), rows[5]);
        }
    }

    private static final class Clock {
        final int[] shown = new int[4];
        int step;

        void tick() {
            step++;
            for (@Parallel int i = 0; i < shown.length; i++) {
                shown[i] = step;
            }
        }
    }

    @ParameterizedTest
    @ValueSource(ints = {0, 100})
    void aWriteToAFieldThatATaskAlsoWritesIsSeen(int step) throws Exception {
        Clock clock = new Clock();
        try (var plan =
                planOf(new TaskGraph("g").task("t", clock::tick).transferToHost(EVERY_EXECUTION, clock.shown))) {
            plan.execute();
            plan.execute();
            assertEquals(2, clock.shown[3]);
            clock.step = step;
            plan.execute();
            assertEquals(step + 1, clock.shown[3]);
        }
    }

    @Test
    void aReductionStartsFromItsResultIfTheHostWritesThat() throws Exception {
        IntArray total = new IntArray(1);
        TaskGraph graph = new TaskGraph("g")
                .task("t", PlanKernels::sum, ints(100, _ -> 1), total)
                .transferToHost(EVERY_EXECUTION, total);
        try (var plan = planOf(graph)) {
            plan.execute();
            total.set(0, total.get(0));
            plan.execute();
            plan.execute();
            assertEquals(200, total.get(0));
        }
    }

    private static void sumInto(IntArray in, @Reduce IntArray totals, int slot) {
        for (@Parallel int i = 0; i < in.getSize(); i++) {
            totals.set(slot, totals.get(slot) + in.get(i));
        }
        totals.set(3, totals.get(3) + 1);
    }

    @ParameterizedTest
    @ValueSource(ints = {EVERY_EXECUTION, UNDER_DEMAND})
    void onlyTheElementsThatAReductionUpdatesRestart(int download) throws Exception {
        IntArray totals = IntArray.fromElements(1, 2, 3, 0);
        TaskGraph graph = new TaskGraph("g")
                .task("t", HostChangesTest::sumInto, ints(100, _ -> 1), totals, 0)
                .transferToHost(download, totals);
        try (var plan = planOf(graph)) {
            plan.execute();
            plan.execute(Bindings.ofArgument("g.t", 2, 1));
            plan.execute(Bindings.ofArgument("g.t", 2, 1)).transferToHost(totals);
        }
        assertArrayEquals(new int[] {101, 102, 3, 3}, totals.toHeapArray());
    }

    @Test
    void batchesReadAFirstExecutionInputOnce() throws Exception {
        IntArray in = ints(1 << 19, _ -> 1);
        IntArray out = new IntArray(1 << 19);
        TaskGraph graph = new TaskGraph("g")
                .transferToDevice(FIRST_EXECUTION, in)
                .task("t", PlanKernels::affine, in, out, 2)
                .transferToHost(EVERY_EXECUTION, out);
        try (var plan = planOf(graph)) {
            plan.withBatch("1MB").execute();
            in.clear();
            out.clear();
            plan.execute();
        }
        assertEquals(3, out.get(400_000));
    }

    private static void divide(IntArray in, IntArray divisors, IntArray out) {
        for (@Parallel int i = 0; i < out.getSize(); i++) {
            out.set(i, in.get(i) / divisors.get(i));
        }
    }

    @Test
    void anExceptionCostsNeitherAnIntermediateNorWhatLaterTasksKeep() throws Exception {
        IntArray divisors = ints(100, _ -> 1);
        IntArray scratch = new IntArray(100);
        IntArray quotients = new IntArray(100);
        IntArray total = new IntArray(1);
        TaskGraph graph = new TaskGraph("g")
                .transferToDevice(EVERY_EXECUTION, divisors)
                .task("fill", PlanKernels::affine, ints(100, _ -> 4), scratch, 2)
                .task("divide", HostChangesTest::divide, scratch, divisors, quotients)
                .task("keep", () -> total.set(0, total.get(0) + quotients.get(3)))
                .persistOnDevice(total);
        try (var plan = planOf(graph)) {
            plan.execute();
            divisors.set(3, 0);
            assertThrows(ArithmeticException.class, plan::execute);
            divisors.set(3, 1);
            plan.execute().transferToHost(total);
        }
        assertEquals(18, total.get(0));
    }
}
