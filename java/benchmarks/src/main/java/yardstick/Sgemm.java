package yardstick;

import java.util.stream.IntStream;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;

/** C = A * B, row-major. */
public final class Sgemm extends Workload {
    private final int rows, cols, depth;
    private final FloatArray a, b, c;

    Sgemm(Size size) {
        rows = size.pick(320, 1021, 4096);
        cols = size.pick(320, 1153, 4096);
        depth = size.pick(320, 907, 4096);
        a = input(new FloatArray(rows * depth));
        b = input(new FloatArray(depth * cols));
        c = output(new FloatArray(rows * cols));
    }

    public static void multiply(FloatArray a, FloatArray b, FloatArray c, int rows, int cols, int depth) {
        for (@Parallel int i = 0; i < rows; i++) {
            for (@Parallel int j = 0; j < cols; j++) {
                float sum = 0;
                for (int k = 0; k < depth; k++) {
                    sum += a.get(i * depth + k) * b.get(k * cols + j);
                }
                c.set(i * cols + j, sum);
            }
        }
    }

    @Override
    protected void fill(Inputs random) {
        random.uniform(a, -1, 1);
        random.uniform(b, -1, 1);
    }

    @Override
    protected void addTasks(TaskGraph graph) {
        graph.task("multiply", Sgemm::multiply, a, b, c, rows, cols, depth);
    }

    @Override
    protected Runnable onJvm(Heap heap) {
        float[] a = heap.in(this.a), b = heap.in(this.b), c = heap.out(this.c);
        return () -> IntStream.range(0, rows).parallel().forEach(i -> {
            for (int j = 0; j < cols; j++) {
                float sum = 0;
                for (int k = 0; k < depth; k++) {
                    sum += a[i * depth + k] * b[k * cols + j];
                }
                c[i * cols + j] = sum;
            }
        });
    }

    @Override
    protected void check(Check check) {
        check.matrix(c::get, rows, cols, Tolerance.absolute(1e-3), (i, j) -> {
            double sum = 0;
            for (int k = 0; k < depth; k++) {
                sum += (double) a.get(i * depth + k) * b.get(k * cols + j);
            }
            return sum;
        });
    }
}
