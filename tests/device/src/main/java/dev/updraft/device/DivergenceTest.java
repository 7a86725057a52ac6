package dev.updraft.device;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;

import java.util.Random;
import org.junit.jupiter.api.Test;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.TornadoExecutionPlan;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.enums.DataTransferMode;

/** Neighbouring threads that take different arms keep their own values where the arms meet. */
class DivergenceTest {
    private static final int SIZE = 1001;

    static void classify(int[] in, int[] marks, int[] out, double[] kinds) {
        for (@Parallel int i = 0; i < in.length; i++) {
            int value = in[i];
            int result = value >> 3;
            if (value > 4) {
                for (int k = 0; k < (value & 7); k++) {
                    marks[4 * i + (value & 3)] = value;
                }
                result++;
            } else {
                result = (int) (value * 0.7f % 3);
            }
            out[i] = result;
            kinds[i] = value > 4 ? 1.5 : 0.0;
        }
    }

    @Test
    void aConstantFromEachArmReachesItsOwnThread() throws Exception {
        int[] in = new Random(1).ints(SIZE, -10, 20).toArray();
        var expected = new double[SIZE];
        var actual = new double[SIZE];
        var marks = new int[4 * SIZE];
        var out = new int[SIZE];
        classify(in, marks, out, expected);
        var graph = new TaskGraph("divergence")
                .transferToDevice(DataTransferMode.EVERY_EXECUTION, in, marks)
                .task("classify", DivergenceTest::classify, in, marks, out, actual)
                .transferToHost(DataTransferMode.EVERY_EXECUTION, marks, out, actual);
        try (var plan = new TornadoExecutionPlan(graph.snapshot())) {
            plan.execute();
        }
        assertArrayEquals(expected, actual);
    }
}
