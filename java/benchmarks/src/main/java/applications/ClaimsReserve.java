package applications;

import java.util.Arrays;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.annotations.Reduce;
import uk.ac.manchester.tornado.api.enums.DataTransferMode;

/** Bootstraps the chain ladder on a triangle of paid claims, and reports the reserve's quantiles and tail mean. */
final class ClaimsReserve implements Problem {
    private static final int YEARS = 12, CELLS = YEARS * (YEARS + 1) / 2;
    private static final double[] LEVELS = {0.5, 0.75, 0.95, 0.995};

    private final double[][] paid = new double[YEARS][YEARS], fitted = new double[YEARS][YEARS];
    private final double[] residuals = new double[CELLS], reserves, report = new double[LEVELS.length + 1];

    ClaimsReserve(boolean large) {
        reserves = new double[large ? 1_000_000 : 2000];
        for (int year = 0; year < YEARS; year++) {
            double total = 0;
            for (int lag = 0; lag < YEARS - year; lag++) {
                total += (9000.0 + 300 * year) / (1 + lag) * (0.75 + 0.5 * Hash.unit(1, year * YEARS + lag));
                paid[year][lag] = total;
            }
        }
    }

    /** How much the cumulative payments grow from each lag to the next. */
    private static double[] factors(double[][] triangle) {
        double[] growth = new double[YEARS - 1];
        for (int lag = 0; lag < YEARS - 1; lag++) {
            double before = 0, after = 0;
            for (int year = 0; year < YEARS - 1 - lag; year++) {
                before += triangle[year][lag];
                after += triangle[year][lag + 1];
            }
            growth[lag] = after / before;
        }
        return growth;
    }

    private void fit() {
        double[] growth = factors(paid);
        double adjustment = Math.sqrt(CELLS / (CELLS - 2.0 * YEARS + 1));
        int cell = 0;
        for (int year = 0; year < YEARS; year++) {
            double total = paid[year][YEARS - 1 - year];
            for (int lag = YEARS - 1 - year; lag >= 0; lag--) {
                double earlier = lag == 0 ? 0 : total / growth[lag - 1];
                double actual = paid[year][lag] - (lag == 0 ? 0 : paid[year][lag - 1]);
                fitted[year][lag] = total - earlier;
                residuals[cell++] = adjustment * (actual - fitted[year][lag]) / Math.sqrt(fitted[year][lag]);
                total = earlier;
            }
        }
    }

    private double perturbed(double mean, int trial, int year, int lag) {
        return mean + Math.sqrt(Math.abs(mean)) * residuals[Hash.below(2, (trial * YEARS + year) * YEARS + lag, CELLS)];
    }

    private double simulate(int trial) {
        double[][] pseudo = new double[YEARS][YEARS];
        for (int year = 0; year < YEARS; year++) {
            double total = 0;
            for (int lag = 0; lag < YEARS - year; lag++) {
                total += perturbed(fitted[year][lag], trial, year, lag);
                pseudo[year][lag] = total;
            }
        }
        double[] growth = factors(pseudo);
        double reserve = 0;
        for (int year = 1; year < YEARS; year++) {
            double total = pseudo[year][YEARS - 1 - year];
            for (int lag = YEARS - year; lag < YEARS; lag++) {
                double due = total * (growth[lag - 1] - 1);
                reserve += perturbed(due, trial, year, lag);
                total += due;
            }
        }
        return reserve;
    }

    private void bootstrap() {
        fit();
        for (@Parallel int trial = 0; trial < reserves.length; trial++) reserves[trial] = simulate(trial);
        Arrays.sort(reserves);
        for (int q = 0; q < LEVELS.length; q++) report[q] = reserves[(int) (LEVELS[q] * reserves.length)];
        int tail = reserves.length / 100;
        @Reduce double sum = 0;
        for (@Parallel int i = reserves.length - tail; i < reserves.length; i++) sum += reserves[i];
        report[LEVELS.length] = sum / tail;
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.transferToDevice(DataTransferMode.FIRST_EXECUTION, (Object) paid)
                .task("bootstrap", () -> bootstrap())
                .transferToHost(DataTransferMode.UNDER_DEMAND, reserves, report);
    }

    @Override
    public void onJvm() {
        bootstrap();
    }

    @Override
    public Object[] results() {
        return new Object[] {reserves, report};
    }

    @Override
    public double tolerance() {
        return 1e-12;
    }
}
