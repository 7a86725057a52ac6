package yardstick;

import java.util.stream.IntStream;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;

/** Out-of-place matrix transpose. */
public final class Transpose extends Workload {
    private final int rows, cols;
    private final FloatArray in, out;

    Transpose(Size size) {
        rows = size.pick(2048, 3001, 8192);
        cols = size.pick(2048, 4099, 8192);
        in = input(new FloatArray(rows * cols));
        out = output(new FloatArray(cols * rows));
    }

    public static void transpose(FloatArray in, FloatArray out, int rows, int cols) {
        for (@Parallel int i = 0; i < rows; i++) {
            for (@Parallel int j = 0; j < cols; j++) {
                out.set(j * rows + i, in.get(i * cols + j));
            }
        }
    }

    @Override
    protected void fill(Inputs random) {
        random.uniform(in, -1, 1);
    }

    @Override
    protected void addTasks(TaskGraph graph) {
        graph.task("transpose", Transpose::transpose, in, out, rows, cols);
    }

    @Override
    protected Runnable onJvm(Heap heap) {
        float[] in = heap.in(this.in), out = heap.out(this.out);
        return () -> IntStream.range(0, rows).parallel().forEach(i -> {
            for (int j = 0; j < cols; j++) {
                out[j * rows + i] = in[i * cols + j];
            }
        });
    }

    @Override
    protected void check(Check check) {
        check.matrix(out::get, cols, rows, Tolerance.EXACT, (j, i) -> in.get(i * cols + j));
    }
}
