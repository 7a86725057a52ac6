package dev.updraft.device;

import static dev.updraft.device.Oracle.assertFillsLikeJvm;
import static dev.updraft.device.Oracle.assertSameAsJvm;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static uk.ac.manchester.tornado.api.enums.DataTransferMode.EVERY_EXECUTION;

import java.util.ArrayList;
import java.util.List;
import java.util.Random;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.TornadoExecutionPlan;
import uk.ac.manchester.tornado.api.annotations.Parallel;

/** Short arrays and lists of objects that lead to the arrays of heavy loops. */
final class LayersTest {
    @SuppressWarnings("ArrayRecordComponent") // As programs write it.
    record Layer(int[] weights, int inputs, int outputs) {
        static Layer of(int inputs, int outputs) {
            return new Layer(
                    new Random(inputs).ints(inputs * (long) outputs, -3, 4).toArray(), inputs, outputs);
        }

        long[] apply(long[] x) {
            long[] y = new long[outputs];
            for (@Parallel int o = 0; o < outputs; o++) {
                for (int i = 0; i < inputs; i++) {
                    y[o] += (x[i] + 1) * weights[o * inputs + i];
                }
            }
            return y;
        }
    }

    private static List<Layer> model(int... widths) {
        return IntStream.range(1, widths.length)
                .mapToObj(at -> Layer.of(widths[at - 1], widths[at]))
                .collect(Collectors.toCollection(ArrayList::new));
    }

    @Test
    void aLoopOverLayersFollowsTheModelThatItIsGiven() {
        for (List<Layer> model : List.of(model(20, 90, 30, 20), model(20, 5000, 20))) {
            assertFillsLikeJvm(20, out -> {
                long[] x = out;
                for (Layer layer : model) {
                    x = layer.apply(x);
                }
                System.arraycopy(x, 0, out, 0, 20);
            });
        }
    }

    @Test
    void layersMayBeWalkedBackwardsAndByEachThread() {
        List<Layer> model = model(24, 24, 24);
        assertSameAsJvm(x -> {
            long[] values = new long[24];
            values[0] = x;
            for (int at = model.size() - 1; at >= 0; at--) {
                values = model.get(at).apply(values);
            }
            return (int) values[x % 24];
        });
    }

    @Test
    void dataMaySelectALayerToo() {
        Layer[] layers = model(20, 20, 20).toArray(Layer[]::new);
        assertFillsLikeJvm(20, out -> {
            long[] first = layers[0].apply(out);
            for (@Parallel int i = 0; i < out.length; i++) {
                out[i] = layers[(int) first[i] & 1].weights[i];
            }
        });
    }

    private static void number(int[] shape, long[] out) {
        for (int level = 0; level + 1 < shape.length; level++) {
            for (@Parallel int i = 0; i < shape[level]; i++) {
                for (@Parallel int j = 0; j < shape[level + 1]; j++) {
                    out[i * shape[level + 1] + j] += i + level;
                }
            }
        }
    }

    @Test
    void anArrayOfSizesIsReadAtEachCall() {
        int[] shape = {7, 9, 4};
        for (int round = 0; round < 2; round++) {
            assertFillsLikeJvm(200, out -> number(shape, out));
            shape[1] += 5;
        }
    }

    @Test
    void sizesThatATaskWritesAreLoaded() throws Exception {
        int[] shape = {1, 1};
        long[] actual = new long[40];
        long[] expected = new long[40];
        TaskGraph graph = new TaskGraph("g")
                .task("use", LayersTest::number, shape, actual)
                .task("grow", () -> shape[0] += 3)
                .transferToHost(EVERY_EXECUTION, actual);
        try (var plan = new TornadoExecutionPlan(graph.snapshot())) {
            for (int rows = 1; rows < 10; rows += 3) {
                plan.execute();
                number(new int[] {rows, 1}, expected);
            }
        }
        assertArrayEquals(expected, actual);
    }
}
