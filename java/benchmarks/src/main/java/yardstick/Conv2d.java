package yardstick;

import java.util.stream.IntStream;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.math.TornadoMath;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;

/** A 7 x 7 filter over an image, with clamped borders. */
public final class Conv2d extends Workload {
    private static final int TAPS = 7;
    private static final int RADIUS = TAPS / 2;

    private final int rows, cols;
    private final FloatArray in, filter, out;

    Conv2d(Size size) {
        rows = size.pick(1024, 2039, 8192);
        cols = size.pick(1024, 3001, 8192);
        in = input(new FloatArray(rows * cols));
        filter = input(new FloatArray(TAPS * TAPS));
        out = output(new FloatArray(rows * cols));
    }

    public static void convolve(FloatArray in, FloatArray filter, FloatArray out, int rows, int cols) {
        for (@Parallel int i = 0; i < rows; i++) {
            for (@Parallel int j = 0; j < cols; j++) {
                float sum = 0;
                for (int u = 0; u < TAPS; u++) {
                    for (int v = 0; v < TAPS; v++) {
                        sum += filter.get(u * TAPS + v)
                                * in.get(clamp(i + u - RADIUS, rows) * cols + clamp(j + v - RADIUS, cols));
                    }
                }
                out.set(i * cols + j, sum);
            }
        }
    }

    private static int clamp(int index, int extent) {
        return TornadoMath.min(TornadoMath.max(index, 0), extent - 1);
    }

    @Override
    protected void fill(Inputs random) {
        random.uniform(in, -1, 1);
        random.uniform(filter, -1, 1);
    }

    @Override
    protected void addTasks(TaskGraph graph) {
        graph.task("convolve", Conv2d::convolve, in, filter, out, rows, cols);
    }

    @Override
    protected Runnable onJvm(Heap heap) {
        float[] in = heap.in(this.in), filter = heap.in(this.filter), out = heap.out(this.out);
        return () -> IntStream.range(0, rows).parallel().forEach(i -> {
            for (int j = 0; j < cols; j++) {
                float sum = 0;
                for (int u = 0; u < TAPS; u++) {
                    for (int v = 0; v < TAPS; v++) {
                        sum += filter[u * TAPS + v]
                                * in[clamp(i + u - RADIUS, rows) * cols + clamp(j + v - RADIUS, cols)];
                    }
                }
                out[i * cols + j] = sum;
            }
        });
    }

    @Override
    protected void check(Check check) {
        check.matrix(out::get, rows, cols, Tolerance.absolute(2e-5), (i, j) -> {
            double sum = 0;
            for (int tap = 0; tap < TAPS * TAPS; tap++) {
                int y = Math.clamp(i + tap / TAPS - RADIUS, 0, rows - 1);
                int x = Math.clamp(j + tap % TAPS - RADIUS, 0, cols - 1);
                sum += (double) filter.get(tap) * in.get(y * cols + x);
            }
            return sum;
        });
    }
}
