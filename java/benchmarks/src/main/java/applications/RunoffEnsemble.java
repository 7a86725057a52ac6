package applications;

import dev.updraft.algorithms.Sort;
import java.util.Arrays;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.enums.DataTransferMode;

/** Scores many parameter sets of the GR4J runoff model against a gauge, and gives daily flow bands from the best. */
final class RunoffEnsemble implements Problem {
    private static final int DAYS = 730, WARM_UP = 120, KEPT = 128, LAGS = 8;

    record Weather(double rain, double temperature, double evaporation) {}

    record Parameters(double soil, double exchange, double routing, double lag, double melt) {}

    /** The stores of one catchment, in millimetres. */
    static final class Basin {
        private final Parameters p;
        private final double[] hydrograph = new double[LAGS], pending = new double[LAGS];
        private double snow, soil, river;

        Basin(Parameters p) {
            this.p = p;
            soil = 0.5 * p.soil();
            river = 0.5 * p.routing();
            for (int k = 0; k < LAGS; k++) hydrograph[k] = arrived((k + 1) / p.lag()) - arrived(k / p.lag());
        }

        private static double arrived(double t) {
            if (t >= 2) return 1;
            return t <= 1 ? 0.5 * t * t * Math.sqrt(t) : 1 - 0.5 * (2 - t) * (2 - t) * Math.sqrt(2 - t);
        }

        private static double outflow(double store, double capacity) {
            double fill = store / capacity, square = fill * fill;
            return store * (1 - 1 / Math.sqrt(Math.sqrt(1 + square * square)));
        }

        /** Advances one day, and returns the flow. */
        double step(Weather day) {
            double water = 0;
            if (day.temperature() < 0) {
                snow += day.rain();
            } else {
                double melted = Math.min(snow, p.melt() * day.temperature());
                snow -= melted;
                water = day.rain() + melted;
            }
            double net = water - day.evaporation(), fill = soil / p.soil(), runoff = 0;
            double t = StrictMath.tanh(Math.abs(net) / p.soil());
            if (net > 0) {
                double soaked = p.soil() * (1 - fill * fill) * t / (1 + fill * t);
                soil += soaked;
                runoff = net - soaked;
            } else {
                soil -= soil * (2 - fill) * t / (1 + (1 - fill) * t);
            }
            double percolation = outflow(soil, 2.25 * p.soil());
            soil -= percolation;
            runoff += percolation;
            for (int k = 0; k < LAGS - 1; k++) pending[k] = pending[k + 1] + hydrograph[k] * runoff;
            pending[LAGS - 1] = hydrograph[LAGS - 1] * runoff;
            double level = river / p.routing(), gain = p.exchange() * level * level * level * Math.sqrt(level);
            river = Math.max(0, river + 0.9 * pending[0] + gain);
            double released = outflow(river, p.routing());
            river -= released;
            return released + Math.max(0, 0.1 * pending[0] + gain);
        }
    }

    private final Weather[] weather = new Weather[DAYS];
    private final Parameters[] candidates;
    private final double[] gauge = new double[DAYS], efficiency, bestEfficiency = new double[KEPT];
    private final double[] flows = new double[DAYS * KEPT], bands = new double[DAYS * 3];
    private final int[] best = new int[KEPT];
    private final double variation;

    RunoffEnsemble(boolean large) {
        Basin truth = new Basin(new Parameters(350, -0.5, 90, 1.7, 3));
        for (int d = 0; d < DAYS; d++) {
            double wet = Math.max(0, Hash.unit(1, d) - 0.5);
            double temperature = 20 - Math.abs(d % 365 - 182) / 7.0 + 8.0 * Hash.unit(2, d) - 4;
            weather[d] = new Weather(90 * wet * wet, temperature, Math.max(0, 0.2 * temperature));
            gauge[d] = truth.step(weather[d]) * (0.9 + 0.2 * Hash.unit(3, d));
        }
        double mean = Arrays.stream(gauge, WARM_UP, DAYS).average().orElseThrow();
        variation = Arrays.stream(gauge, WARM_UP, DAYS)
                .map(q -> (q - mean) * (q - mean))
                .sum();
        candidates = new Parameters[large ? 40000 : 400];
        Arrays.setAll(
                candidates,
                i -> new Parameters(
                        100 + 1100.0 * Hash.unit(4, i),
                        -5 + 8.0 * Hash.unit(5, i),
                        20 + 280.0 * Hash.unit(6, i),
                        1 + 3.0 * Hash.unit(7, i),
                        1 + 5.0 * Hash.unit(8, i)));
        efficiency = new double[candidates.length];
    }

    private double nashSutcliffe(Parameters parameters) {
        Basin basin = new Basin(parameters);
        double squares = 0;
        for (int d = 0; d < DAYS; d++) {
            double error = basin.step(weather[d]) - gauge[d];
            if (d >= WARM_UP) squares += error * error;
        }
        return 1 - squares / variation;
    }

    private void calibrate() {
        for (@Parallel int i = 0; i < candidates.length; i++) efficiency[i] = nashSutcliffe(candidates[i]);
        Sort.top(efficiency, efficiency.length, KEPT, bestEfficiency, best);
        for (@Parallel int k = 0; k < KEPT; k++) {
            Basin basin = new Basin(candidates[best[k]]);
            for (int d = 0; d < DAYS; d++) flows[d * KEPT + k] = basin.step(weather[d]);
        }
        Sort.rows(flows, KEPT);
        for (@Parallel int d = 0; d < DAYS; d++) {
            bands[3 * d] = flows[d * KEPT + KEPT / 20];
            bands[3 * d + 1] = flows[d * KEPT + KEPT / 2];
            bands[3 * d + 2] = flows[d * KEPT + KEPT - 1 - KEPT / 20];
        }
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.transferToDevice(DataTransferMode.FIRST_EXECUTION, weather, gauge, candidates)
                .task("calibrate", () -> calibrate())
                .transferToHost(DataTransferMode.UNDER_DEMAND, results());
    }

    @Override
    public void onJvm() {
        calibrate();
    }

    @Override
    public Object[] results() {
        return new Object[] {bands, bestEfficiency, best};
    }

    @Override
    public double tolerance() {
        return 0;
    }
}
