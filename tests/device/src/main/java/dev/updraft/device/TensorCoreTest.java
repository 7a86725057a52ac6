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

    /** Unsigned activations and their zero point, with signed weights for the value and unsigned ones for its gate. */
    private static void gated(byte[] a, byte[] b, byte[] gate, int[] c, int m, int n, int p) {
        for (@Parallel int i = 0; i < m; i++) {
            for (@Parallel int j = 0; j < n; j++) {
                int value = 0;
                int weight = 0;
                int total = 0;
                for (int k = 0; k < p; k++) {
                    int x = Byte.toUnsignedInt(a[i * p + k]);
                    value += x * b[j * p + k];
                    weight += x * Byte.toUnsignedInt(gate[j * p + k]);
                    total += x;
                }
                c[i * n + j] = value * (weight - 128 * total);
            }
        }
    }

    private static void biasAndRelu(int[] c, int[] bias) {
        for (@Parallel int i = 0; i < c.length; i++) {
            c[i] = Math.max(c[i] + bias[i % bias.length], 0);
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

    @Test
    void unsignedBytesIntoSeveralSumsAndThenAnotherTask() throws TornadoExecutionPlanException {
        Random random = new Random(3);
        for (int[] size : SIZES) {
            byte[] a = new byte[size[0] * size[2]];
            byte[] b = new byte[size[1] * size[2]];
            byte[] gate = b.clone();
            random.nextBytes(a);
            random.nextBytes(b);
            random.nextBytes(gate);
            int[] bias = random.ints(size[1]).toArray();
            int[] expected = new int[size[0] * size[1]];
            int[] actual = expected.clone();
            gated(a, b, gate, expected, size[0], size[1], size[2]);
            biasAndRelu(expected, bias);
            TaskGraph graph = new TaskGraph("g")
                    .task("product", TensorCoreTest::gated, a, b, gate, actual, size[0], size[1], size[2])
                    .task("activation", TensorCoreTest::biasAndRelu, actual, bias);
            run(graph, actual);
            assertArrayEquals(expected, actual);
        }
    }
}
