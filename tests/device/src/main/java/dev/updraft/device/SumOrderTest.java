package dev.updraft.device;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;

import java.util.Random;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.TornadoExecutionPlan;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.enums.DataTransferMode;

/** No driver turns a loop's sum or product into partial ones, or multiplies out a sum. */
class SumOrderTest {
    private static final int COLUMNS = 200;

    static void foldRows(float[] matrix, float[] out, int columns) {
        for (@Parallel int i = 0; i < out.length / 4; i++) {
            float sum = 0;
            for (int k = 0; k < columns; k++) {
                sum += matrix[i * columns + k] * matrix[k];
            }
            float rest = 1;
            for (int k = 0; k < columns; k++) {
                rest -= matrix[i * columns + k];
            }
            float product = 1;
            for (int k = 0; k < columns; k++) {
                product *= matrix[i * columns + k];
            }
            double wide = 0;
            for (int k = 0; k < columns; k++) {
                wide += matrix[i * columns + k] / 3.0;
            }
            out[4 * i] = sum;
            out[4 * i + 1] = rest;
            out[4 * i + 2] = product;
            out[4 * i + 3] = (float) (wide - (float) wide);
        }
    }

    /** The driver only rewrites code that it does not vectorise, as in a last, partial group. */
    static void scalePairs(float[] in, float[] out, int rows) {
        for (@Parallel int i = 0; i < rows; i++) {
            out[4 * i + 1] = (in[i] - in[4 * i + 1]) * 3;
            out[4 * i + 2] = (in[i] - in[4 * i + 2]) * 3;
        }
    }

    @ParameterizedTest
    @ValueSource(ints = {7, 4111})
    void sumsAreNotMultipliedOut(int rows) throws Exception {
        var random = new Random(1);
        var in = new float[4 * rows];
        for (int i = 0; i < in.length; i++) {
            in[i] = random.nextFloat();
        }
        var expected = new float[4 * rows];
        var actual = new float[4 * rows];
        scalePairs(in, expected, rows);
        var graph = new TaskGraph("order")
                .transferToDevice(DataTransferMode.EVERY_EXECUTION, in, actual)
                .task("scale", SumOrderTest::scalePairs, in, actual, rows)
                .transferToHost(DataTransferMode.EVERY_EXECUTION, actual);
        try (var plan = new TornadoExecutionPlan(graph.snapshot())) {
            plan.execute();
        }
        assertArrayEquals(expected, actual);
    }

    @ParameterizedTest
    @ValueSource(ints = {1, 3, 100})
    void rowsAreFoldedInOrder(int rows) throws Exception {
        var random = new Random(1);
        var matrix = new float[rows * COLUMNS];
        for (int i = 0; i < matrix.length; i++) {
            matrix[i] = 0.55f + random.nextFloat();
        }
        var expected = new float[4 * rows];
        var actual = new float[4 * rows];
        foldRows(matrix, expected, COLUMNS);
        var graph = new TaskGraph("order")
                .transferToDevice(DataTransferMode.EVERY_EXECUTION, matrix)
                .task("fold", SumOrderTest::foldRows, matrix, actual, COLUMNS)
                .transferToHost(DataTransferMode.EVERY_EXECUTION, actual);
        try (var plan = new TornadoExecutionPlan(graph.snapshot())) {
            plan.execute();
        }
        assertArrayEquals(expected, actual);
    }
}
