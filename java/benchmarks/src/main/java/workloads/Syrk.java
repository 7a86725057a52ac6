package workloads;

import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.types.arrays.DoubleArray;
import yardstick.Check;
import yardstick.Inputs;
import yardstick.Size;
import yardstick.Tolerance;

/** PolyBench's symmetric rank-k update in double: a triangular nest that accumulates in its output. */
public final class Syrk extends Bounded {
    private static final double ALPHA = 1.5;
    private static final double BETA = 1.2;

    private final int n;
    private final int m;
    private final DoubleArray a;
    private final DoubleArray before;
    private final DoubleArray c;

    Syrk(Size size) {
        n = size.pick(192, 1009, 4096);
        m = size.pick(128, 701, 1024);
        a = input(new DoubleArray(n * m));
        before = input(new DoubleArray(n * n));
        c = output(new DoubleArray(n * n));
        input(c); // the upper triangle keeps its values
    }

    public static void update(
            double alpha, double beta, DoubleArray a, DoubleArray before, DoubleArray c, int n, int m) {
        for (@Parallel int i = 0; i < n; i++) {
            for (@Parallel int j = 0; j <= i; j++) {
                c.set(i * n + j, beta * before.get(i * n + j));
                for (int k = 0; k < m; k++) {
                    c.set(i * n + j, c.get(i * n + j) + alpha * a.get(i * m + k) * a.get(j * m + k));
                }
            }
        }
    }

    @Override
    protected void fill(Inputs random) {
        random.uniform(a, -1, 1);
        random.uniform(before, -1, 1);
        c.init(0);
    }

    @Override
    protected void addTasks(TaskGraph graph) {
        graph.task("update", Syrk::update, ALPHA, BETA, a, before, c, n, m);
    }

    @Override
    Cost cost() {
        return new Cost(8.0 * n * (m + n), 2.0 * m * n * (n + 1) / 2, Unit.DOUBLE);
    }

    @Override
    protected void check(Check check) {
        check.matrix(c::get, n, n, Tolerance.absolute(1e-10), (i, j) -> {
            if (j > i) {
                return 0;
            }
            double sum = 0;
            for (int k = 0; k < m; k++) {
                sum += a.get(i * m + k) * a.get(j * m + k);
            }
            return ALPHA * sum + BETA * before.get(i * n + j);
        });
    }
}
