package dev.updraft.device;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;

import java.util.Random;
import org.junit.jupiter.api.Test;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.TornadoExecutionPlan;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.enums.DataTransferMode;
import uk.ac.manchester.tornado.api.exceptions.TornadoExecutionPlanException;
import uk.ac.manchester.tornado.api.types.BFloat16;

/**
 * Plain products of narrow numbers, which use tensor cores where there are any, give the JVM's answer. The inputs are
 * small integers, so that fast math cannot change a sum.
 */
final class TensorCoreTest {
    /** Rows, columns and depth: small, aligned but ragged, and odd. */
    private static final int[][] SIZES = {{40, 72, 128}, {136, 328, 384}, {131, 149, 77}};

    private static void halves(short[] a, short[] b, float[] c, int m, int n, int p) {
        for (@Parallel int i = 0; i < m; i++) {
            for (@Parallel int j = 0; j < n; j++) {
                float sum = 0;
                for (int k = 0; k < p; k++) {
                    sum += Float.float16ToFloat(a[i * p + k]) * Float.float16ToFloat(b[k * n + j]);
                }
                c[i * n + j] = sum + 1;
            }
        }
    }

    private static void bfloatsByColumns(short[] a, short[] b, float[] c, int m, int n, int p) {
        for (@Parallel int i = 0; i < m; i++) {
            for (@Parallel int j = 0; j < n; j++) {
                float sum = c[i * n + j];
                for (int k = 0; k < p; k++) {
                    sum += BFloat16.bf16ToFloat(a[k * m + i]) * BFloat16.bf16ToFloat(b[j * p + k]);
                }
                c[i * n + j] = sum + 1;
            }
        }
    }

    private static void bytes(byte[] a, byte[] b, int[] c, int m, int n, int p) {
        for (@Parallel int i = 0; i < m; i++) {
            for (@Parallel int j = 0; j < n; j++) {
                int sum = j;
                for (int k = 0; k < p; k++) {
                    sum += a[i * p + k] * b[k * n + j];
                }
                c[i * n + j] = Math.max(sum, 0);
            }
        }
    }

    private static short[] numbers(Random random, int count, boolean brain) {
        short[] bits = new short[count];
        for (int i = 0; i < count; i++) {
            float number = (float) random.nextInt(-8, 9);
            bits[i] = brain ? BFloat16.bf16FromFloat(number) : Float.floatToFloat16(number);
        }
        return bits;
    }

    private static void run(TaskGraph graph, Object result) throws TornadoExecutionPlanException {
        graph.transferToHost(DataTransferMode.EVERY_EXECUTION, result);
        try (TornadoExecutionPlan plan = new TornadoExecutionPlan(graph.snapshot())) {
            plan.withFastMath().execute();
        }
    }

    @Test
    void sixteenBitFloatsInEitherLayout() throws TornadoExecutionPlanException {
        Random random = new Random(1);
        for (int[] size : SIZES) {
            for (boolean brain : new boolean[] {false, true}) {
                short[] a = numbers(random, size[0] * size[2], brain);
                short[] b = numbers(random, size[1] * size[2], brain);
                float[] expected = new float[size[0] * size[1]];
                float[] actual = expected.clone();
                TaskGraph graph = new TaskGraph("g");
                if (brain) {
                    bfloatsByColumns(a, b, expected, size[0], size[1], size[2]);
                    graph.task("t", TensorCoreTest::bfloatsByColumns, a, b, actual, size[0], size[1], size[2]);
                } else {
                    halves(a, b, expected, size[0], size[1], size[2]);
                    graph.task("t", TensorCoreTest::halves, a, b, actual, size[0], size[1], size[2]);
                }
                run(graph, actual);
                assertArrayEquals(expected, actual);
            }
        }
    }

    @Test
    void bytesIntoInts() throws TornadoExecutionPlanException {
        Random random = new Random(2);
        for (int[] size : SIZES) {
            byte[] a = new byte[size[0] * size[2]];
            byte[] b = new byte[size[1] * size[2]];
            random.nextBytes(a);
            random.nextBytes(b);
            int[] expected = new int[size[0] * size[1]];
            int[] actual = expected.clone();
            bytes(a, b, expected, size[0], size[1], size[2]);
            run(new TaskGraph("g").task("t", TensorCoreTest::bytes, a, b, actual, size[0], size[1], size[2]), actual);
            assertArrayEquals(expected, actual);
        }
    }
}
