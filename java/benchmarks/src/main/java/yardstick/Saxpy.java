package yardstick;

import java.util.stream.IntStream;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;

/** out = a * x + y. */
public final class Saxpy extends Workload {
    private static final float A = 2.5f;

    private final int n;
    private final FloatArray x, y, out;

    Saxpy(Size size) {
        n = size.pick(3 << 23, 40_000_003, 1 << 26);
        x = input(new FloatArray(n));
        y = input(new FloatArray(n));
        out = output(new FloatArray(n));
    }

    public static void saxpy(float a, FloatArray x, FloatArray y, FloatArray out) {
        for (@Parallel int i = 0; i < out.getSize(); i++) {
            out.set(i, a * x.get(i) + y.get(i));
        }
    }

    @Override
    protected void fill(Inputs random) {
        random.uniform(x, -1, 1);
        random.uniform(y, -1, 1);
    }

    @Override
    protected void addTasks(TaskGraph graph) {
        graph.task("saxpy", Saxpy::saxpy, A, x, y, out);
    }

    @Override
    protected Runnable onJvm(Heap heap) {
        float[] x = heap.in(this.x), y = heap.in(this.y), out = heap.out(this.out);
        return () -> IntStream.range(0, n).parallel().forEach(i -> out[i] = A * x[i] + y[i]);
    }

    @Override
    protected void check(Check check) {
        check.array(out::get, n, Tolerance.absolute(1e-6), i -> (double) A * x.get(i) + y.get(i));
    }
}
