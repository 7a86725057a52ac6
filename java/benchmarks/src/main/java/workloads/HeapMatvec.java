package workloads;

import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import yardstick.Check;
import yardstick.Inputs;
import yardstick.Size;
import yardstick.Tolerance;

/** A matrix-vector product on flat Java arrays. */
public final class HeapMatvec extends Bounded {

    private final int n;
    private final float[] a;
    private final float[] x;
    private final float[] y;

    HeapMatvec(Size size) {
        n = size.pick(1024, 3001, 8192);
        a = input(new float[n * n]);
        x = input(new float[n]);
        y = output(new float[n]);
    }

    public static void multiply(float[] a, float[] x, float[] y) {
        for (@Parallel int i = 0; i < y.length; i++) {
            float sum = 0;
            for (int j = 0; j < x.length; j++) {
                sum += a[i * x.length + j] * x[j];
            }
            y[i] = sum;
        }
    }

    @Override
    protected void fill(Inputs random) {
        random.uniform(a, -1, 1);
        random.uniform(x, -1, 1);
    }

    @Override
    protected void addTasks(TaskGraph graph) {
        graph.task("multiply", HeapMatvec::multiply, a, x, y);
    }

    @Override
    Cost cost() {
        return new Cost(4.0 * n * n, 2.0 * n * n, Unit.FLOAT);
    }

    @Override
    protected void check(Check check) {
        check.array(i -> y[i], n, Tolerance.absolute(2e-3), i -> {
            double sum = 0;
            for (int j = 0; j < n; j++) {
                sum += (double) a[i * n + j] * x[j];
            }
            return sum;
        });
    }
}
