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

    /** A driver makes two loops of the inner one, and knows that the sum is NaN after one of them. */
    static void accumulate(int[] ints, long[] longs, float[] floats, double[] doubles, int[] out, int from, int to) {
        for (@Parallel int i = from; i < to; i++) {
            int value = ints[i];
            long wide = longs[i];
            float level = floats[i];
            double weight = doubles[i];
            int eighth = value >> 3;
            float sum = 0.25f;
            boolean large = value > 4;
            if (!large) {
                int last = value & 7;
                for (int k = last - 4; k <= last; k += 2) {
                    if (Float.isNaN(level)) {
                        out[4 * i + (Integer.rotateLeft(value, value) & 3)] = value;
                        sum += level * level + 0f;
                    } else {
                        value = k;
                    }
                }
            }
            ints[i] = (value * 31 + eighth) * 31 + 1;
            longs[i] = wide * 31 + wide * 3;
            floats[i] = large ? level : sum;
            doubles[i] = large ? 1.5 : weight;
            out[4 * i + 3] = Float.floatToIntBits(large ? sum : level) ^ Double.hashCode(large ? weight : 1.5);
        }
    }

    @Test
    void aLoopThatTestsTheSameThingOnEachTripGivesEachThreadItsOwnSum() {
        int[] ints = new Random(1).ints(SIZE, -10, 20).toArray();
        var actual = new float[SIZE];
        for (int i = 0; i < SIZE; i += 3) {
            actual[i] = Float.NaN;
        }
        float[] expected = actual.clone();
        var longs = new long[SIZE];
        var doubles = new double[SIZE];
        var out = new int[4 * SIZE];
        accumulate(ints.clone(), longs, expected, doubles, out, 0, SIZE);
        Oracle.execute(new TaskGraph("divergence")
                .task("accumulate", DivergenceTest::accumulate, ints, longs, actual, doubles, out, 0, SIZE)
                .transferToHost(DataTransferMode.EVERY_EXECUTION, ints, longs, actual, doubles, out));
        assertArrayEquals(expected, actual);
    }
}
