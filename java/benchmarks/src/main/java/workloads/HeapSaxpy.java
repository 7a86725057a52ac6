package workloads;

import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import yardstick.Check;
import yardstick.Inputs;
import yardstick.Size;
import yardstick.Tolerance;

/** The yardstick's saxpy on Java arrays. */
public final class HeapSaxpy extends Bounded {

    private final int n;
    private final float[] x;
    private final float[] y;
    private final float[] out;

    HeapSaxpy(Size size) {
        n = size.pick(1 << 20, 10_000_019, 1 << 26);
        x = input(new float[n]);
        y = input(new float[n]);
        out = output(new float[n]);
    }

    public static void saxpy(float a, float[] x, float[] y, float[] out) {
        for (@Parallel int i = 0; i < out.length; i++) {
            out[i] = a * x[i] + y[i];
        }
    }

    @Override
    protected void fill(Inputs random) {
        random.uniform(x, -1, 1);
        random.uniform(y, -1, 1);
    }

    @Override
    protected void addTasks(TaskGraph graph) {
        graph.task("saxpy", HeapSaxpy::saxpy, 2.5f, x, y, out);
    }

    @Override
    Cost cost() {
        return new Cost(12.0 * n, 2.0 * n, Unit.FLOAT);
    }

    @Override
    protected void check(Check check) {
        check.array(i -> out[i], n, Tolerance.absolute(1e-6), i -> 2.5 * x[i] + y[i]);
    }
}
