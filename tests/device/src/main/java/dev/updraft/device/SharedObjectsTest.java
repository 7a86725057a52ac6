package dev.updraft.device;

import static dev.updraft.device.PlanKernels.ints;
import static dev.updraft.device.PlanKernels.planOf;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static uk.ac.manchester.tornado.api.enums.DataTransferMode.EVERY_EXECUTION;

import dev.updraft.Updraft;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import uk.ac.manchester.tornado.api.DataRange;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.TornadoExecutionPlan;
import uk.ac.manchester.tornado.api.TornadoExecutionResult;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.common.TornadoFunctions.Task;
import uk.ac.manchester.tornado.api.exceptions.TornadoBailoutRuntimeException;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;

/** An object stays one object when graphs, or a task and a transfer, reach it in different ways. */
final class SharedObjectsTest {
    private final int[] seen = new int[1];

    private static final class Cell {
        int value;
    }

    private static final class Cursor {
        int[] row = new int[2];
    }

    private static Cell[] cells(int count) {
        return IntStream.range(0, count).mapToObj(_ -> new Cell()).toArray(Cell[]::new);
    }

    private static void bump(int[][] matrix) {
        for (@Parallel int i = 0; i < matrix.length; i++) {
            matrix[i][0] += 5;
        }
    }

    private static void bump(Cell[] cells) {
        for (@Parallel int i = 0; i < cells.length; i++) {
            cells[i].value += 5;
        }
    }

    private static void bump(IntArray array) {
        for (@Parallel int i = 0; i < array.getSize(); i++) {
            array.set(i, array.get(i) + 5);
        }
    }

    /** {@code write} adds 5 on the device, and {@code read} must find the total in a graph that consumes it. */
    private void assertHandedOn(boolean oneByOne, Task write, Object persisted, Task read, Object consumed)
            throws Exception {
        TaskGraph producer = new TaskGraph("a").task("write", write).persistOnDevice(persisted);
        TaskGraph consumer = new TaskGraph("b")
                .consumeFromDevice("a", consumed)
                .task("read", read)
                .transferToHost(EVERY_EXECUTION, seen);
        try (var plan = new TornadoExecutionPlan(producer.snapshot(), consumer.snapshot())) {
            for (int round = 1; round <= 3; round++) {
                if (oneByOne) {
                    plan.withGraph(0).execute();
                    plan.withGraph(1).execute();
                } else {
                    plan.execute();
                }
                assertEquals(5 * round, seen[0]);
            }
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aRowWrittenThroughItsMatrixIsReadDirectly(boolean oneByOne) throws Exception {
        int[][] matrix = new int[3][2];
        int[] row = matrix[1];
        assertHandedOn(oneByOne, () -> bump(matrix), matrix, () -> seen[0] = row[0], matrix);
        assertHandedOn(oneByOne, () -> bump(matrix), matrix, () -> seen[0] = row[0], row);
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aRowWrittenDirectlyIsReadThroughItsMatrix(boolean oneByOne) throws Exception {
        int[][] matrix = new int[3][2];
        int[] row = matrix[1];
        assertHandedOn(oneByOne, () -> row[0] += 5, row, () -> seen[0] = matrix[1][0], matrix);
        assertHandedOn(oneByOne, () -> row[0] += 5, row, () -> seen[0] = matrix[1][0], row);
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void twoMatricesShareARow(boolean oneByOne) throws Exception {
        int[][] matrix = new int[3][2];
        int[][] other = {new int[2], matrix[2]};
        assertHandedOn(oneByOne, () -> bump(matrix), matrix, () -> seen[0] = other[1][0], other);
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aFieldWrittenThroughAnArrayIsReadDirectly(boolean oneByOne) throws Exception {
        Cell[] cells = cells(3);
        Cell last = cells[2];
        assertHandedOn(oneByOne, () -> bump(cells), cells, () -> seen[0] = last.value, cells);
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aFieldWrittenDirectlyIsReadThroughAnArray(boolean oneByOne) throws Exception {
        Cell[] cells = cells(3);
        Cell last = cells[2];
        assertHandedOn(oneByOne, () -> last.value += 5, last, () -> seen[0] = cells[2].value, cells);
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void aSliceShowsWhatWasWrittenToTheWholeArray(boolean oneByOne) throws Exception {
        IntArray whole = ints(1000, _ -> 0);
        IntArray part = IntArray.wrap(whole.getSegment().asSlice(400, 40));
        assertHandedOn(oneByOne, () -> bump(whole), whole, () -> seen[0] = part.get(3), whole);
        assertHandedOn(oneByOne, () -> bump(whole), whole, () -> seen[0] = part.get(3), part);
        assertHandedOn(oneByOne, () -> bump(part), part, () -> seen[0] = whole.get(103), whole);
    }

    private static void twice(IntArray from, IntArray to) {
        for (@Parallel int i = 0; i < to.getSize(); i++) {
            to.set(i, 2 * from.get(i));
        }
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    void whatFusedTasksPassOnCanBeConsumedThroughASlice(boolean oneByOne) throws Exception {
        IntArray in = ints(1000, i -> i);
        IntArray between = ints(1000, _ -> 0);
        IntArray out = ints(1000, _ -> 0);
        IntArray part = IntArray.wrap(between.getSegment().asSlice(400, 40));
        TaskGraph producer = new TaskGraph("a")
                .task("first", SharedObjectsTest::twice, in, between)
                .task("second", SharedObjectsTest::twice, between, out)
                .persistOnDevice(out);
        TaskGraph consumer = new TaskGraph("b")
                .consumeFromDevice("a", part)
                .task("read", () -> seen[0] = part.get(3))
                .transferToHost(EVERY_EXECUTION, seen);
        try (var plan = new TornadoExecutionPlan(producer.snapshot(), consumer.snapshot())) {
            if (oneByOne) {
                plan.withGraph(0).execute();
                plan.withGraph(1);
            }
            plan.execute();
            assertEquals(206, seen[0]);
        }
    }

    @Test
    void transfersMayNameTheWholeOfWhichATaskUsesASlice() throws Exception {
        IntArray whole = ints(4, i -> i);
        IntArray part = IntArray.wrap(whole.getSegment().asSlice(4, 8));
        try (var plan = planOf(new TaskGraph("g")
                .transferToDevice(EVERY_EXECUTION, whole)
                .task("t", () -> bump(part))
                .transferToHost(EVERY_EXECUTION, whole))) {
            plan.execute();
            assertArrayEquals(new int[] {0, 6, 7, 3}, whole.toHeapArray());
            whole.init(1);
            plan.execute();
            assertArrayEquals(new int[] {1, 6, 6, 1}, whole.toHeapArray());
        }
    }

    @Test
    void transfersMayNameASliceOfWhatATaskUses() throws Exception {
        IntArray whole = ints(4, i -> i);
        IntArray part = IntArray.wrap(whole.getSegment().asSlice(4, 8));
        try (var plan = planOf(new TaskGraph("g").task("t", () -> bump(whole)).transferToHost(EVERY_EXECUTION, part))) {
            plan.execute();
            assertArrayEquals(new int[] {0, 6, 7, 3}, whole.toHeapArray());
        }
    }

    @Test
    void aRangeOfTheWholeCanBeFetchedFromASlice() throws Exception {
        IntArray whole = ints(6, i -> i);
        IntArray part = IntArray.wrap(whole.getSegment().asSlice(8, 12));
        try (var plan = planOf(new TaskGraph("g").task("t", () -> bump(part)).persistOnDevice(whole))) {
            TornadoExecutionResult result = plan.execute();
            result.transferToHost(new DataRange(whole).withOffset(1).withSize(3));
            assertArrayEquals(new int[] {0, 1, 7, 8, 4, 5}, whole.toHeapArray());
            result.transferToHost(whole);
            assertArrayEquals(new int[] {0, 1, 7, 8, 9, 5}, whole.toHeapArray());
        }
    }

    @Test
    void resultsOnTheDeviceSurviveWhenARowIsReachedInASecondWayLater() throws Exception {
        int[][] matrix = new int[3][2];
        Cursor cursor = new Cursor();
        TaskGraph producer = new TaskGraph("a").task("t", () -> bump(matrix)).persistOnDevice((Object) matrix);
        TaskGraph consumer = new TaskGraph("b")
                .consumeFromDevice("a", (Object) matrix)
                .task("t", () -> seen[0] = cursor.row[0])
                .transferToHost(EVERY_EXECUTION, seen);
        try (var plan = new TornadoExecutionPlan(producer.snapshot(), consumer.snapshot())) {
            plan.execute();
            plan.withGraph(0).execute();
            cursor.row = matrix[2];
            plan.withGraph(1).execute();
            assertEquals(10, seen[0]);
            plan.withAllGraphs().execute();
            assertEquals(15, seen[0]);
        }
    }

    @ParameterizedTest
    @ValueSource(ints = {3, 5000})
    void aMatrixStandsForARowThatATaskIsHandedLater(int rows) throws Exception {
        int[][] matrix = new int[rows][2];
        Cursor cursor = new Cursor();
        try (var plan = planOf(new TaskGraph("g")
                .transferToDevice(EVERY_EXECUTION, (Object) matrix)
                .task("t", () -> cursor.row[0] += 5)
                .transferToHost(EVERY_EXECUTION, (Object) matrix))) {
            int[] stranger = cursor.row;
            plan.execute();
            assertEquals(0, stranger[0]);
            for (int[] row : new int[][] {matrix[1], matrix[rows - 1]}) {
                System.gc();
                cursor.row = row;
                plan.execute();
                assertEquals(5, row[0]);
                row[0] = 20;
                plan.execute();
                assertEquals(25, row[0]);
            }
        }
    }

    @ParameterizedTest
    @ValueSource(ints = {3, 5000})
    void aMatrixFetchesARowThatATaskWasHanded(int rows) throws Exception {
        int[][] matrix = new int[rows][2];
        int[] row = matrix[rows - 1];
        try (var plan = planOf(new TaskGraph("g").task("t", () -> row[0] += 5).persistOnDevice(row))) {
            TornadoExecutionResult result = plan.execute();
            assertEquals(0, row[0]);
            result.transferToHost((Object) matrix);
            assertEquals(5, row[0]);
        }
    }

    @Test
    void aLongMatrixThatNamesARowOfAnotherIsRefusedRatherThanLeftBehind() throws Exception {
        Oracle.assumeCompiled();
        int[][] written = new int[300][2];
        int[][] named = new int[5000][2];
        named[4000] = written[7];
        try (var plan = planOf(
                new TaskGraph("g").task("t", () -> bump(written)).transferToHost(EVERY_EXECUTION, (Object) named))) {
            assertThrows(TornadoBailoutRuntimeException.class, plan::execute);
        }
    }

    @Test
    void amongManyLongMatricesOnlyThoseThatAreReadMayShareARow() {
        Oracle.assumeCompiled();
        int[][] a = new int[300][2];
        int[][] b = new int[300][2];
        int[][] sums = new int[300][2];
        Task add = () -> {
            for (@Parallel int i = 0; i < sums.length; i++) {
                sums[i][0] = a[i][0] + b[i][0];
            }
        };
        b[5] = a[299];
        b[5][0] = 4;
        Updraft.run(add);
        assertEquals(4, sums[5][0]);
        assertEquals(4, sums[299][0]);
        sums[0] = b[17];
        assertThrows(TornadoBailoutRuntimeException.class, () -> Updraft.run(add));
    }

    @Test
    void aRowOfALongMatrixIsRefusedRatherThanLeftBehind() throws Exception {
        Oracle.assumeCompiled();
        int[][] matrix = new int[300][2];
        try (var plan =
                planOf(new TaskGraph("g").task("t", () -> bump(matrix)).transferToHost(EVERY_EXECUTION, matrix[1]))) {
            String message = assertThrows(TornadoBailoutRuntimeException.class, plan::execute)
                    .getMessage();
            assertTrue(message.contains("name the array in transfers"), message);
        }
    }

    @Test
    void transfersMayNameRowsThatATaskReachesThroughTheirMatrix() throws Exception {
        int[][] matrix = new int[3][2];
        try (var plan = planOf(new TaskGraph("g")
                .transferToDevice(EVERY_EXECUTION, matrix[1])
                .task("t", () -> bump(matrix))
                .transferToHost(EVERY_EXECUTION, matrix[1]))) {
            plan.execute();
            assertArrayEquals(new int[] {5, 0}, matrix[1]);
            matrix[1][0] = 20;
            plan.execute();
            assertArrayEquals(new int[] {25, 0}, matrix[1]);
        }
    }

    @Test
    void transfersMayNameAnObjectThatATaskReachesThroughAnArray() throws Exception {
        Cell[] cells = cells(3);
        try (var plan =
                planOf(new TaskGraph("g").task("t", () -> bump(cells)).transferToHost(EVERY_EXECUTION, cells[1]))) {
            plan.execute();
            assertEquals(5, cells[1].value);
        }
    }

    @Test
    void aRowCanBeFetchedOnDemand() throws Exception {
        int[][] matrix = new int[3][2];
        try (var plan = planOf(new TaskGraph("g").task("t", () -> bump(matrix)).persistOnDevice(matrix[1]))) {
            plan.execute().transferToHost(matrix[1]);
            assertArrayEquals(new int[] {5, 0}, matrix[1]);
        }
    }
}
