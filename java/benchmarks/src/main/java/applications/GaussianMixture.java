package applications;

import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;

/** Fits a mixture of Gaussians with diagonal covariances by expectation-maximisation. */
final class GaussianMixture implements Problem {
    private static final int K = 16, D = 16;
    private final int iterations;
    private final double[][] points, responsibility;
    private final double[][] mean = new double[K][D], precision = new double[K][D];
    private final double[] mass = new double[K], logScale = new double[K];

    GaussianMixture(boolean large) {
        int n = large ? 200_000 : 400;
        iterations = large ? 8 : 3;
        points = new double[n][D];
        for (int i = 0; i < n; i++) {
            int cluster = Hash.below(1, i, K);
            for (int d = 0; d < D; d++) {
                points[i][d] = 2.0 * Hash.unit(2, cluster * D + d) + Hash.unit(3, i * D + d) + Hash.unit(4, i * D + d);
            }
        }
        responsibility = new double[K][n];
    }

    private void expect() {
        for (@Parallel int k = 0; k < K; k++) {
            double sum = Math.log(mass[k]);
            for (double p : precision[k]) sum += 0.5 * Math.log(p);
            logScale[k] = sum;
        }
        for (@Parallel int i = 0; i < points.length; i++) {
            double[] score = new double[K];
            double highest = Double.NEGATIVE_INFINITY, total = 0;
            for (int k = 0; k < K; k++) {
                double distance = 0;
                for (int d = 0; d < D; d++) {
                    double gap = points[i][d] - mean[k][d];
                    distance += gap * gap * precision[k][d];
                }
                score[k] = logScale[k] - 0.5 * distance;
                highest = Math.max(highest, score[k]);
            }
            for (int k = 0; k < K; k++) {
                score[k] = Math.exp(score[k] - highest);
                total += score[k];
            }
            for (int k = 0; k < K; k++) responsibility[k][i] = score[k] / total;
        }
    }

    private void maximise() {
        for (@Parallel int k = 0; k < K; k++) {
            double sum = 0;
            for (double r : responsibility[k]) sum += r;
            mass[k] = sum;
        }
        for (@Parallel int k = 0; k < K; k++) {
            for (@Parallel int d = 0; d < D; d++) {
                double first = 0, second = 0;
                for (int i = 0; i < points.length; i++) {
                    double weighted = responsibility[k][i] * points[i][d];
                    first += weighted;
                    second += weighted * points[i][d];
                }
                double m = first / mass[k];
                mean[k][d] = m;
                precision[k][d] = 1 / (second / mass[k] - m * m + 1e-3);
            }
        }
    }

    void fit() {
        for (@Parallel int k = 0; k < K; k++) {
            mass[k] = 1;
            for (int d = 0; d < D; d++) {
                mean[k][d] = points[k][d];
                precision[k][d] = 1;
            }
        }
        for (int iteration = 0; iteration < iterations; iteration++) {
            expect();
            maximise();
        }
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.task("fit", () -> fit());
    }

    @Override
    public void onJvm() {
        fit();
    }

    @Override
    public Object[] results() {
        return new Object[] {mean, precision, mass};
    }

    @Override
    public double tolerance() {
        return 1e-8;
    }
}
