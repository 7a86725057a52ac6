package yardstick;

import java.util.stream.IntStream;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;

/** y = A * x, with A row-major. */
public final class Matvec extends Workload {
    private final int rows, cols;
    private final FloatArray a, x, y;

    Matvec(Size size) {
        rows = size.pick(4096, 6007, 16384);
        cols = size.pick(8192, 9001, 16384);
        a = input(new FloatArray(rows * cols));
        x = input(new FloatArray(cols));
        y = output(new FloatArray(rows));
    }

    public static void multiply(FloatArray a, FloatArray x, FloatArray y, int rows, int cols) {
        for (@Parallel int i = 0; i < rows; i++) {
            float sum = 0;
            for (int j = 0; j < cols; j++) {
                sum += a.get(i * cols + j) * x.get(j);
            }
            y.set(i, sum);
        }
    }

    @Override
    protected void fill(Inputs random) {
        random.uniform(a, -1, 1);
        random.uniform(x, -1, 1);
    }

    @Override
    protected void addTasks(TaskGraph graph) {
        graph.task("multiply", Matvec::multiply, a, x, y, rows, cols);
    }

    @Override
    protected Runnable onJvm(Heap heap) {
        float[] a = heap.in(this.a), x = heap.in(this.x), y = heap.out(this.y);
        return () -> IntStream.range(0, rows).parallel().forEach(i -> {
            float sum = 0;
            for (int j = 0; j < cols; j++) {
                sum += a[i * cols + j] * x[j];
            }
            y[i] = sum;
        });
    }

    @Override
    protected void check(Check check) {
        check.array(y::get, rows, Tolerance.absolute(5e-3), i -> {
            double sum = 0;
            for (int j = 0; j < cols; j++) {
                sum += (double) a.get(i * cols + j) * x.get(j);
            }
            return sum;
        });
    }
}
