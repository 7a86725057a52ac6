package workloads;

import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.types.arrays.DoubleArray;
import yardstick.Check;
import yardstick.Inputs;
import yardstick.Size;
import yardstick.Tolerance;

/** PolyBench's covariance in double: column means, then one triangle, mirrored into the other. */
public final class Covariance extends Bounded {

    private final int samples;
    private final int n;
    private final DoubleArray data;
    private final DoubleArray means;
    private final DoubleArray covariance;

    Covariance(Size size) {
        samples = size.pick(160, 811, 1024);
        n = size.pick(160, 1103, 4096);
        data = input(new DoubleArray(samples * n));
        means = intermediate(new DoubleArray(n));
        covariance = output(new DoubleArray(n * n));
    }

    public static void average(DoubleArray data, DoubleArray means, int samples, int n) {
        for (@Parallel int j = 0; j < n; j++) {
            double sum = 0;
            for (int s = 0; s < samples; s++) {
                sum += data.get(s * n + j);
            }
            means.set(j, sum / samples);
        }
    }

    public static void covary(DoubleArray data, DoubleArray means, DoubleArray covariance, int samples, int n) {
        for (@Parallel int i = 0; i < n; i++) {
            for (@Parallel int j = i; j < n; j++) {
                double sum = 0;
                for (int s = 0; s < samples; s++) {
                    sum += (data.get(s * n + i) - means.get(i)) * (data.get(s * n + j) - means.get(j));
                }
                covariance.set(i * n + j, sum / (samples - 1));
                covariance.set(j * n + i, sum / (samples - 1));
            }
        }
    }

    @Override
    protected void fill(Inputs random) {
        random.uniform(data, 0, 2);
    }

    @Override
    protected void addTasks(TaskGraph graph) {
        graph.task("average", Covariance::average, data, means, samples, n);
        graph.task("covary", Covariance::covary, data, means, covariance, samples, n);
    }

    @Override
    Cost cost() {
        return new Cost(8.0 * n * (2 * samples + n), 2.0 * samples * n * (n + 1) / 2, Unit.DOUBLE);
    }

    @Override
    protected void check(Check check) {
        check.matrix(covariance::get, n, n, Tolerance.absolute(1e-12), (i, j) -> {
            double sumI = 0;
            double sumJ = 0;
            double products = 0;
            for (int s = 0; s < samples; s++) {
                sumI += data.get(s * n + i);
                sumJ += data.get(s * n + j);
                products += data.get(s * n + i) * data.get(s * n + j);
            }
            return (products - sumI * sumJ / samples) / (samples - 1);
        });
    }
}
