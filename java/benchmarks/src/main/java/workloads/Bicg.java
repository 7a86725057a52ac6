package workloads;

import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;
import yardstick.Check;
import yardstick.Inputs;
import yardstick.Size;
import yardstick.Tolerance;

/** PolyBench's BiCG step: a matrix times one vector, and its transpose times another. */
public final class Bicg extends Bounded {

    private final int rows;
    private final int cols;
    private final FloatArray a;
    private final FloatArray p;
    private final FloatArray r;
    private final FloatArray q;
    private final FloatArray s;

    Bicg(Size size) {
        rows = size.pick(1024, 3001, 8192);
        cols = size.pick(1024, 2503, 8192);
        a = input(new FloatArray(rows * cols));
        p = input(new FloatArray(cols));
        r = input(new FloatArray(rows));
        q = output(new FloatArray(rows));
        s = output(new FloatArray(cols));
    }

    public static void step(FloatArray a, FloatArray p, FloatArray r, FloatArray q, FloatArray s, int rows, int cols) {
        for (@Parallel int j = 0; j < cols; j++) {
            s.set(j, 0);
            for (int i = 0; i < rows; i++) {
                s.set(j, s.get(j) + r.get(i) * a.get(i * cols + j));
            }
        }
        for (@Parallel int i = 0; i < rows; i++) {
            q.set(i, 0);
            for (int j = 0; j < cols; j++) {
                q.set(i, q.get(i) + a.get(i * cols + j) * p.get(j));
            }
        }
    }

    @Override
    protected void fill(Inputs random) {
        random.uniform(a, -1, 1);
        random.uniform(p, -1, 1);
        random.uniform(r, -1, 1);
    }

    @Override
    protected void addTasks(TaskGraph graph) {
        graph.task("step", Bicg::step, a, p, r, q, s, rows, cols);
    }

    @Override
    Cost cost() {
        return new Cost(2 * 4.0 * rows * cols, 4.0 * rows * cols, Unit.FLOAT);
    }

    @Override
    protected void check(Check check) {
        check.array(q::get, rows, Tolerance.absolute(2e-3), i -> {
            double sum = 0;
            for (int j = 0; j < cols; j++) {
                sum += (double) a.get(i * cols + j) * p.get(j);
            }
            return sum;
        });
        check.array(s::get, cols, Tolerance.absolute(2e-3), j -> {
            double sum = 0;
            for (int i = 0; i < rows; i++) {
                sum += (double) a.get(i * cols + j) * r.get(i);
            }
            return sum;
        });
    }
}
