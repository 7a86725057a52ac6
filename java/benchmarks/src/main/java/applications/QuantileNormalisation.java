package applications;

import dev.updraft.algorithms.Sort;
import java.util.Arrays;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;

/** Quantile normalisation of expression arrays, and Welch's t statistic of each probe for cases against controls. */
final class QuantileNormalisation implements Problem {
    private final int samples, probes;
    private final float[] intensity, sorted, reference, normalised;
    private final double[] statistic;

    private record Summary(double mean, double squaredError) {}

    QuantileNormalisation(boolean large) {
        samples = large ? 256 : 8;
        probes = large ? 54_675 : 1000;
        intensity = new float[samples * probes];
        for (int i = 0; i < intensity.length; i++) {
            intensity[i] = (1 + Hash.unit(1, i / probes)) * (4 * Hash.unit(2, i % probes) + Hash.unit(3, i));
        }
        sorted = new float[intensity.length];
        normalised = new float[intensity.length];
        reference = new float[probes];
        statistic = new double[probes];
    }

    private void buildReference() {
        System.arraycopy(intensity, 0, sorted, 0, intensity.length);
        Sort.rows(sorted, probes);
        for (@Parallel int rank = 0; rank < probes; rank++) {
            double sum = 0;
            for (int s = 0; s < samples; s++) sum += sorted[s * probes + rank];
            reference[rank] = (float) (sum / samples);
        }
    }

    private int rank(int sample, float value) {
        int low = 0, high = probes;
        while (low < high) {
            int middle = (low + high) >>> 1;
            if (sorted[sample * probes + middle] < value) {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        return low;
    }

    private void normalise() {
        for (@Parallel int s = 0; s < samples; s++) {
            for (@Parallel int p = 0; p < probes; p++) {
                normalised[s * probes + p] = reference[rank(s, intensity[s * probes + p])];
            }
        }
    }

    private Summary summarise(int probe, int from, int to) {
        int count = to - from;
        double sum = 0, squares = 0;
        for (int s = from; s < to; s++) sum += normalised[s * probes + probe];
        double mean = sum / count;
        for (int s = from; s < to; s++) {
            double deviation = normalised[s * probes + probe] - mean;
            squares += deviation * deviation;
        }
        return new Summary(mean, squares / (count - 1) / count);
    }

    private void test() {
        Arrays.parallelSetAll(statistic, p -> {
            Summary cases = summarise(p, 0, samples / 2), controls = summarise(p, samples / 2, samples);
            return (cases.mean() - controls.mean()) / Math.sqrt(cases.squaredError() + controls.squaredError() + 1e-6);
        });
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.task("buildReference", () -> buildReference())
                .task("normalise", () -> normalise())
                .task("test", () -> test());
    }

    @Override
    public void onJvm() {
        buildReference();
        normalise();
        test();
    }

    @Override
    public Object[] results() {
        return new Object[] {statistic};
    }

    @Override
    public double tolerance() {
        return 0;
    }
}
