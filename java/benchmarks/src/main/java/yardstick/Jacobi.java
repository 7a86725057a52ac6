package yardstick;

import java.util.stream.IntStream;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;

/** One sweep of a 5-point stencil. The border is copied. */
public final class Jacobi extends Workload {
    private final int rows, cols;
    private final FloatArray in, out;

    Jacobi(Size size) {
        rows = size.pick(4096, 4999, 8192);
        cols = size.pick(4096, 5003, 8192);
        in = input(new FloatArray(rows * cols));
        out = output(new FloatArray(rows * cols));
    }

    public static void relax(FloatArray in, FloatArray out, int rows, int cols) {
        for (@Parallel int i = 0; i < rows; i++) {
            for (@Parallel int j = 0; j < cols; j++) {
                int at = i * cols + j;
                if (i == 0 || j == 0 || i == rows - 1 || j == cols - 1) {
                    out.set(at, in.get(at));
                } else {
                    out.set(
                            at,
                            0.2f
                                    * (in.get(at)
                                            + in.get(at - cols)
                                            + in.get(at + cols)
                                            + in.get(at - 1)
                                            + in.get(at + 1)));
                }
            }
        }
    }

    @Override
    protected void fill(Inputs random) {
        random.uniform(in, -1, 1);
    }

    @Override
    protected void addTasks(TaskGraph graph) {
        graph.task("relax", Jacobi::relax, in, out, rows, cols);
    }

    @Override
    protected Runnable onJvm(Heap heap) {
        float[] in = heap.in(this.in), out = heap.out(this.out);
        return () -> IntStream.range(0, rows).parallel().forEach(i -> {
            for (int j = 0; j < cols; j++) {
                int at = i * cols + j;
                if (i == 0 || j == 0 || i == rows - 1 || j == cols - 1) {
                    out[at] = in[at];
                } else {
                    out[at] = 0.2f * (in[at] + in[at - cols] + in[at + cols] + in[at - 1] + in[at + 1]);
                }
            }
        });
    }

    @Override
    protected void check(Check check) {
        check.matrix(out::get, rows, cols, Tolerance.absolute(1e-6), (i, j) -> {
            boolean interior = i > 0 && j > 0 && i < rows - 1 && j < cols - 1;
            return interior ? (at(i, j) + at(i - 1, j) + at(i + 1, j) + at(i, j - 1) + at(i, j + 1)) / 5 : at(i, j);
        });
    }

    private double at(int i, int j) {
        return in.get(i * cols + j);
    }
}
