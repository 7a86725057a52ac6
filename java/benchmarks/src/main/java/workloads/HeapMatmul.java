package workloads;

import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import yardstick.Check;
import yardstick.Inputs;
import yardstick.Size;
import yardstick.Tolerance;

/** A matrix product on arrays of rows. */
public final class HeapMatmul extends Bounded {

    private final int n;
    private final float[][] a;
    private final float[][] b;
    private final float[][] c;

    HeapMatmul(Size size) {
        n = size.pick(192, 1021, 2048);
        a = input(new float[n][n]);
        b = input(new float[n][n]);
        c = output(new float[n][n]);
    }

    public static void multiply(float[][] a, float[][] b, float[][] c, int n) {
        for (@Parallel int i = 0; i < n; i++) {
            for (@Parallel int j = 0; j < n; j++) {
                float sum = 0;
                for (int k = 0; k < n; k++) {
                    sum += a[i][k] * b[k][j];
                }
                c[i][j] = sum;
            }
        }
    }

    @Override
    protected void fill(Inputs random) {
        for (int row = 0; row < n; row++) {
            random.uniform(a[row], -1, 1);
            random.uniform(b[row], -1, 1);
        }
    }

    @Override
    protected void addTasks(TaskGraph graph) {
        graph.task("multiply", HeapMatmul::multiply, a, b, c, n);
    }

    @Override
    Cost cost() {
        return new Cost(12.0 * n * n, 2.0 * n * n * n, Unit.FLOAT);
    }

    @Override
    protected void check(Check check) {
        check.matrix(i -> c[i / n][i % n], n, n, Tolerance.absolute(1e-3), (i, j) -> {
            double sum = 0;
            for (int k = 0; k < n; k++) {
                sum += (double) a[i][k] * b[k][j];
            }
            return sum;
        });
    }
}
