package applications;

import dev.updraft.algorithms.LinearAlgebra;
import java.util.Arrays;
import java.util.stream.IntStream;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.enums.DataTransferMode;

/** Gaussian process regression with a Matérn kernel: the fit, its evidence, and an upper confidence bound for each candidate. */
final class GaussianProcess implements Problem {
    private static final int FEATURES = 8;
    private static final double NOISE = 0.05;

    private final int n, m;
    private final double[][] train, candidates;
    private final double[] observed, lengthScale = new double[FEATURES];
    private final double[] gram, cross, weights, bound, summary = new double[2];

    GaussianProcess(boolean large) {
        n = large ? 1000 : 80;
        m = large ? 2000 : 100;
        train = points(1, n);
        candidates = points(2, m);
        observed = new double[n];
        Arrays.setAll(observed, i -> Math.sin(4 * train[i][0]) + train[i][1] * train[i][2] + 0.2 * Hash.unit(3, i));
        Arrays.setAll(lengthScale, f -> 0.5 + 0.25 * f);
        gram = new double[n * n];
        cross = new double[n * m];
        weights = new double[n];
        bound = new double[m];
    }

    private static double[][] points(int seed, int count) {
        double[][] points = new double[count][FEATURES];
        for (int i = 0; i < count; i++) {
            for (int f = 0; f < FEATURES; f++) points[i][f] = Hash.unit(seed, i * FEATURES + f);
        }
        return points;
    }

    private double matern(double[] a, double[] b) {
        double squares = 0;
        for (int f = 0; f < a.length; f++) {
            double d = (a[f] - b[f]) / lengthScale[f];
            squares += d * d;
        }
        double r = Math.sqrt(5 * squares);
        return (1 + r + r * r / 3) * Math.exp(-r);
    }

    private void regress() {
        double level = Arrays.stream(observed).parallel().sum() / n;
        for (@Parallel int i = 0; i < n; i++) {
            weights[i] = observed[i] - level;
            for (@Parallel int j = 0; j < n; j++) gram[i * n + j] = matern(train[i], train[j]) + (i == j ? NOISE : 0);
        }
        LinearAlgebra.cholesky(gram, n);
        LinearAlgebra.solveLower(gram, weights, n);
        summary[0] = -IntStream.range(0, n)
                .parallel()
                .mapToDouble(i -> weights[i] * weights[i] / 2 + Math.log(gram[i * n + i]))
                .sum();

        for (@Parallel int i = 0; i < n; i++) {
            for (@Parallel int c = 0; c < m; c++) cross[i * m + c] = matern(train[i], candidates[c]);
        }
        LinearAlgebra.solveLower(gram, cross, n);
        for (@Parallel int c = 0; c < m; c++) {
            double mean = level, variance = 1;
            for (int i = 0; i < n; i++) {
                mean += cross[i * m + c] * weights[i];
                variance -= cross[i * m + c] * cross[i * m + c];
            }
            bound[c] = mean + 2 * Math.sqrt(variance);
        }
        summary[1] = Arrays.stream(bound).max().orElseThrow();
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.transferToDevice(DataTransferMode.FIRST_EXECUTION, train, candidates, observed, lengthScale)
                .task("regress", () -> regress())
                .transferToHost(DataTransferMode.UNDER_DEMAND, bound, summary);
    }

    @Override
    public void onJvm() {
        regress();
    }

    @Override
    public Object[] results() {
        return new Object[] {bound, summary};
    }

    @Override
    public double tolerance() {
        return 1e-9;
    }
}
