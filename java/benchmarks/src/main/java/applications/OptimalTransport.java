package applications;

import java.util.Arrays;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.annotations.Reduce;

/** Adapts one data set's samples to another's domain, by Sinkhorn's entropic optimal transport. */
final class OptimalTransport implements Problem {
    private static final int FEATURES = 8, ITERATIONS = 25;
    private static final float EPSILON = 0.125f;
    private final int n;
    private final float[][] source, target, adapted;
    private final float[] gibbs, u, v;

    OptimalTransport(boolean large) {
        n = large ? 4000 : 80;
        source = new float[n][FEATURES];
        target = new float[n][FEATURES];
        adapted = new float[n][FEATURES];
        for (int i = 0; i < n; i++) {
            for (int f = 0; f < FEATURES; f++) {
                source[i][f] = Hash.unit(1, i * FEATURES + f);
                target[i][f] = 0.25f + Hash.unit(2, i * FEATURES + f);
            }
        }
        gibbs = new float[n * n];
        u = new float[n];
        v = new float[n];
    }

    private static float squaredDistance(float[] a, float[] b) {
        float sum = 0;
        for (int f = 0; f < a.length; f++) sum += (a[f] - b[f]) * (a[f] - b[f]);
        return sum;
    }

    private void buildKernel() {
        for (@Parallel int i = 0; i < n; i++) {
            for (@Parallel int j = 0; j < n; j++) {
                gibbs[i * n + j] = (float) Math.exp(-squaredDistance(source[i], target[j]) / EPSILON);
            }
        }
    }

    private float rowMass(int i) {
        @Reduce float sum = 0;
        for (@Parallel int j = 0; j < n; j++) sum += gibbs[i * n + j] * v[j];
        return sum;
    }

    private float columnMass(int j) {
        @Reduce float sum = 0;
        for (@Parallel int i = 0; i < n; i++) sum += gibbs[i * n + j] * u[i];
        return sum;
    }

    private void balance() {
        Arrays.fill(v, 1);
        for (int iteration = 0; iteration < ITERATIONS; iteration++) {
            for (@Parallel int i = 0; i < n; i++) u[i] = 1 / rowMass(i);
            for (@Parallel int j = 0; j < n; j++) v[j] = 1 / columnMass(j);
        }
    }

    private void transport() {
        for (@Parallel int i = 0; i < n; i++) {
            for (int f = 0; f < FEATURES; f++) {
                float sum = 0;
                for (int j = 0; j < n; j++) sum += gibbs[i * n + j] * v[j] * target[j][f];
                adapted[i][f] = u[i] * sum;
            }
        }
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.task("buildKernel", () -> buildKernel())
                .task("balance", () -> balance())
                .task("transport", () -> transport());
    }

    @Override
    public void onJvm() {
        buildKernel();
        balance();
        transport();
    }

    @Override
    public Object[] results() {
        return new Object[] {adapted};
    }

    @Override
    public double tolerance() {
        return 1e-3;
    }
}
