package dev.updraft.device;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;

import org.junit.jupiter.api.Test;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.TornadoExecutionPlan;
import uk.ac.manchester.tornado.api.enums.DataTransferMode;

/** The high halves of products of extreme longs, in code that a CPU driver cannot vectorise. */
class WideProductTest {
    private static final long[] EDGES = {
        Long.MIN_VALUE, Long.MIN_VALUE + 1, -(1L << 32), -1, 0, 3, 1L << 32, Long.MAX_VALUE
    };

    static void multiply(long[] in, long[] out) {
        int at = 0;
        while (out[at] == 0) {
            long a = in[at / 3 % in.length];
            long b = in[at / 3 / in.length];
            out[at++] = Math.multiplyHigh(a, -b);
            out[at++] = Math.unsignedMultiplyHigh(a, b);
            out[at++] = a / 7;
        }
    }

    @Test
    void highHalvesAreExact() throws Exception {
        var actual = new long[3 * EDGES.length * EDGES.length + 1];
        actual[actual.length - 1] = 1;
        long[] expected = actual.clone();
        multiply(EDGES, expected);
        var graph = new TaskGraph("wide")
                .transferToDevice(DataTransferMode.EVERY_EXECUTION, EDGES, actual)
                .task("multiply", WideProductTest::multiply, EDGES, actual)
                .transferToHost(DataTransferMode.EVERY_EXECUTION, actual);
        try (var plan = new TornadoExecutionPlan(graph.snapshot())) {
            plan.execute();
        }
        assertArrayEquals(expected, actual);
    }
}
