package applications;

import java.util.Arrays;
import java.util.stream.IntStream;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.enums.DataTransferMode;

/** Samples a Bayesian Poisson regression by Hamiltonian Monte Carlo in many chains, and tests their convergence. */
final class HamiltonianChains implements Problem {
    private static final int TERMS = 8, CASES = 512, DRAWS = 16, LEAPS = 6;
    private static final double STEP = 0.015;

    private final int chains;
    private final double[][] features = new double[CASES][TERMS];
    private final int[] counts = new int[CASES];
    private final double[][][] draws;
    private final double[] rHat = new double[TERMS], posteriorMean = new double[TERMS];

    HamiltonianChains(boolean large) {
        chains = large ? 2560 : 16;
        for (int i = 0; i < CASES; i++) {
            for (int k = 0; k < TERMS; k++) features[i][k] = k == 0 ? 1 : 2.0 * Hash.unit(1, i * TERMS + k) - 1;
            counts[i] = Hash.below(2, i, 3) + (features[i][1] > 0 ? 1 : 0);
        }
        draws = new double[chains][DRAWS][TERMS];
    }

    private static double dot(double[] a, double[] b) {
        double sum = 0;
        for (int k = 0; k < a.length; k++) sum += a[k] * b[k];
        return sum;
    }

    private static void addScaled(double[] to, double factor, double[] from) {
        for (int k = 0; k < to.length; k++) to[k] += factor * from[k];
    }

    private static double gaussian(long index) {
        return Math.sqrt(-2 * Math.log(1.0 - Hash.unit(3, index))) * Math.cos(2 * Math.PI * Hash.unit(4, index));
    }

    /** The log of the posterior under a standard normal prior. Also fills in its gradient. */
    private double logDensity(double[] theta, double[] gradient) {
        double total = -0.5 * dot(theta, theta);
        for (int k = 0; k < TERMS; k++) gradient[k] = -theta[k];
        for (int i = 0; i < CASES; i++) {
            double logRate = dot(theta, features[i]), rate = Math.exp(logRate);
            total += counts[i] * logRate - rate;
            addScaled(gradient, counts[i] - rate, features[i]);
        }
        return total;
    }

    private void sample(int chain) {
        double[] theta = new double[TERMS], momentum = new double[TERMS], gradient = new double[TERMS];
        for (int k = 0; k < TERMS; k++) theta[k] = 0.5 * Hash.unit(5, chain * TERMS + k) - 0.25;
        for (int d = 0; d < DRAWS; d++) {
            int draw = chain * DRAWS + d;
            for (int k = 0; k < TERMS; k++) momentum[k] = gaussian(draw * TERMS + k);
            double[] proposal = theta.clone();
            double density = logDensity(proposal, gradient), before = density - 0.5 * dot(momentum, momentum);
            for (int leap = 0; leap < LEAPS; leap++) {
                addScaled(momentum, STEP / 2, gradient);
                addScaled(proposal, STEP, momentum);
                density = logDensity(proposal, gradient);
                addScaled(momentum, STEP / 2, gradient);
            }
            if (Hash.unit(6, draw) < Math.exp(density - 0.5 * dot(momentum, momentum) - before)) {
                System.arraycopy(proposal, 0, theta, 0, TERMS);
            }
            System.arraycopy(theta, 0, draws[chain][d], 0, TERMS);
        }
    }

    private void infer() {
        IntStream.range(0, chains).parallel().forEach(this::sample);
        int kept = DRAWS / 2;
        double[][] means = new double[TERMS][chains], variances = new double[TERMS][chains];
        for (@Parallel int k = 0; k < TERMS; k++) {
            for (@Parallel int c = 0; c < chains; c++) {
                double sum = 0, squares = 0;
                for (int d = DRAWS - kept; d < DRAWS; d++) sum += draws[c][d][k];
                for (int d = DRAWS - kept; d < DRAWS; d++) squares += Math.pow(draws[c][d][k] - sum / kept, 2);
                means[k][c] = sum / kept;
                variances[k][c] = squares / (kept - 1);
            }
        }
        for (@Parallel int k = 0; k < TERMS; k++) {
            double mean = Arrays.stream(means[k]).sum() / chains,
                    within = Arrays.stream(variances[k]).sum() / chains;
            double between =
                    Arrays.stream(means[k]).map(m -> (m - mean) * (m - mean)).sum() / (chains - 1);
            posteriorMean[k] = mean;
            rHat[k] = Math.sqrt((kept - 1.0) / kept + between / within);
        }
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.transferToDevice(DataTransferMode.FIRST_EXECUTION, features, counts)
                .task("infer", () -> infer())
                .transferToHost(DataTransferMode.UNDER_DEMAND, results());
    }

    @Override
    public void onJvm() {
        infer();
    }

    @Override
    public Object[] results() {
        return new Object[] {rHat, posteriorMean};
    }

    @Override
    public double tolerance() {
        return 1e-8;
    }
}
