package yardstick;

import java.util.Arrays;
import java.util.stream.IntStream;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.math.TornadoMath;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;

/** Softmax of each row, with one parallel loop over the rows. */
public final class Softmax extends Workload {
    private final int rows, cols;
    private final FloatArray in, out;

    Softmax(Size size) {
        rows = size.pick(4096, 5003, 16384);
        cols = size.pick(1024, 1531, 4096);
        in = input(new FloatArray(rows * cols));
        out = output(new FloatArray(rows * cols));
    }

    public static void softmax(FloatArray in, FloatArray out, int rows, int cols) {
        for (@Parallel int i = 0; i < rows; i++) {
            float max = in.get(i * cols);
            for (int j = 1; j < cols; j++) {
                max = TornadoMath.max(max, in.get(i * cols + j));
            }
            float sum = 0;
            for (int j = 0; j < cols; j++) {
                float e = TornadoMath.exp(in.get(i * cols + j) - max);
                out.set(i * cols + j, e);
                sum += e;
            }
            for (int j = 0; j < cols; j++) {
                out.set(i * cols + j, out.get(i * cols + j) / sum);
            }
        }
    }

    @Override
    protected void fill(Inputs random) {
        random.uniform(in, -4, 4);
    }

    @Override
    protected void addTasks(TaskGraph graph) {
        graph.task("softmax", Softmax::softmax, in, out, rows, cols);
    }

    @Override
    protected Runnable onJvm(Heap heap) {
        float[] in = heap.in(this.in), out = heap.out(this.out);
        return () -> IntStream.range(0, rows).parallel().forEach(i -> {
            float max = in[i * cols];
            for (int j = 1; j < cols; j++) {
                max = Math.max(max, in[i * cols + j]);
            }
            float sum = 0;
            for (int j = 0; j < cols; j++) {
                float e = (float) Math.exp(in[i * cols + j] - max);
                out[i * cols + j] = e;
                sum += e;
            }
            for (int j = 0; j < cols; j++) {
                out[i * cols + j] /= sum;
            }
        });
    }

    @Override
    protected void check(Check check) {
        double[] totals = new double[rows];
        Arrays.parallelSetAll(
                totals,
                i -> IntStream.range(0, cols)
                        .mapToDouble(j -> Math.exp(in.get(i * cols + j)))
                        .sum());
        check.matrix(
                out::get, rows, cols, Tolerance.relative(5e-5), (i, j) -> Math.exp(in.get(i * cols + j)) / totals[i]);
    }
}
