package applications;

import java.util.Arrays;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;

/** The matrix profile of a sensor's series, by diagonals as in SCAMP, and its most unusual window. */
final class MatrixProfile implements Problem {
    private static final int WINDOW = 64;
    private final int windows;
    private final double[] series, mean, scale, df, dg, closest, distance;
    private final int[] discord = new int[1];

    MatrixProfile(boolean large) {
        windows = large ? 40_000 : 500;
        series = new double[windows + WINDOW - 1];
        Arrays.setAll(series, i -> Math.abs(i % 90 - 45) / 20.0 + Hash.unit(1, i));
        mean = new double[windows];
        scale = new double[windows];
        df = new double[windows];
        dg = new double[windows];
        closest = new double[windows];
        distance = new double[windows];
    }

    private double covariance(int a, int b) {
        double sum = 0;
        for (int k = 0; k < WINDOW; k++) sum += (series[a + k] - mean[a]) * (series[b + k] - mean[b]);
        return sum;
    }

    private void describe() {
        for (int i = 0; i < windows; i++) {
            double sum = 0;
            for (int k = 0; k < WINDOW; k++) sum += series[i + k];
            mean[i] = sum / WINDOW;
        }
        for (int i = 0; i < windows; i++) scale[i] = 1 / Math.sqrt(covariance(i, i));
        for (int i = 1; i < windows; i++) {
            double entering = series[i + WINDOW - 1], leaving = series[i - 1];
            df[i] = (entering - leaving) / 2;
            dg[i] = (entering - mean[i]) + (leaving - mean[i - 1]);
        }
    }

    private void correlate() {
        Arrays.fill(closest, 0);
        for (@Parallel int lag = WINDOW; lag < windows; lag++) {
            double covariance = covariance(0, lag);
            for (int i = 0; i < windows - lag; i++) {
                int j = i + lag;
                covariance += df[i] * dg[j] + df[j] * dg[i];
                double correlation = covariance * scale[i] * scale[j];
                closest[i] = Math.max(closest[i], correlation);
                closest[j] = Math.max(closest[j], correlation);
            }
        }
    }

    private void findDiscord() {
        Arrays.parallelSetAll(distance, i -> Math.sqrt(2 * WINDOW * Math.max(0, 1 - closest[i])));
        double farthest = -1;
        int place = 0;
        for (int i = 0; i < windows; i++) {
            if (distance[i] > farthest) {
                farthest = distance[i];
                place = i;
            }
        }
        discord[0] = place;
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.task("describe", () -> describe())
                .task("correlate", () -> correlate())
                .task("findDiscord", () -> findDiscord());
    }

    @Override
    public void onJvm() {
        describe();
        correlate();
        findDiscord();
    }

    @Override
    public Object[] results() {
        return new Object[] {distance, discord};
    }

    @Override
    public double tolerance() {
        return 0;
    }
}
