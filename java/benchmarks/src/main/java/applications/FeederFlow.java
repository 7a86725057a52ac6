package applications;

import dev.updraft.algorithms.Sort;
import java.util.Arrays;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.enums.DataTransferMode;

/** Solves the power flow of a radial feeder by backward and forward sweeps, for many cases of demand and sunshine. */
final class FeederFlow implements Problem {
    private static final int BUSES = 64, MOST_SWEEPS = 20;

    record Complex(double re, double im) {
        Complex plus(Complex other) {
            return new Complex(re + other.re, im + other.im);
        }

        Complex minus(Complex other) {
            return new Complex(re - other.re, im - other.im);
        }

        Complex times(Complex other) {
            return new Complex(re * other.re - im * other.im, re * other.im + im * other.re);
        }

        double norm() {
            return re * re + im * im;
        }

        /** The current that this power draws at a voltage. */
        Complex currentAt(Complex voltage) {
            double scale = 1 / voltage.norm();
            return new Complex(re * scale, -im * scale).times(voltage);
        }
    }

    /** A bus, and the line to its parent, which comes before it. All values are per unit. */
    record Bus(int parent, Complex impedance, double demand, double solar) {}

    private final Bus[] buses = new Bus[BUSES];
    private final double[] losses, worstLoss = new double[1];
    private final int[] violations = new int[BUSES];

    FeederFlow(boolean large) {
        Arrays.setAll(
                buses,
                b -> new Bus(
                        Math.max(0, b - 1 - Hash.below(1, b, 4)),
                        new Complex(0.002 + 0.004 * Hash.unit(2, b), 0.002 + 0.003 * Hash.unit(3, b)),
                        0.01 + 0.03 * Hash.unit(4, b),
                        b % 3 == 0 ? 0.06 : 0));
        losses = new double[large ? 262_144 : 512];
    }

    private Complex load(int scenario, int b) {
        double demand = buses[b].demand * (0.5 + Hash.unit(5, scenario)) * (0.5 + Hash.unit(6, scenario * BUSES + b));
        return new Complex(demand - buses[b].solar * Hash.unit(7, scenario), 0.3 * demand);
    }

    private void solve(int scenario) {
        Complex[] voltage = new Complex[BUSES], current = new Complex[BUSES];
        Arrays.fill(voltage, new Complex(1, 0));
        for (int sweep = 0; sweep < MOST_SWEEPS; sweep++) {
            for (int b = 0; b < BUSES; b++) current[b] = load(scenario, b).currentAt(voltage[b]);
            for (int b = BUSES - 1; b > 0; b--) current[buses[b].parent] = current[buses[b].parent].plus(current[b]);
            double change = 0;
            for (int b = 1; b < BUSES; b++) {
                Complex next = voltage[buses[b].parent].minus(buses[b].impedance.times(current[b]));
                change = Math.max(change, next.minus(voltage[b]).norm());
                voltage[b] = next;
            }
            if (change < 1e-12) break;
        }
        double loss = 0;
        for (int b = 1; b < BUSES; b++) {
            loss += buses[b].impedance.re * current[b].norm();
            if (voltage[b].norm() < 0.95 * 0.95) violations[b]++;
        }
        losses[scenario] = loss;
    }

    private void study() {
        Arrays.fill(violations, 0);
        for (@Parallel int scenario = 0; scenario < losses.length; scenario++) solve(scenario);
        worstLoss[0] = Sort.select(losses, losses.length * 99 / 100);
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.transferToDevice(DataTransferMode.FIRST_EXECUTION, (Object) buses)
                .task("study", () -> study())
                .transferToHost(DataTransferMode.UNDER_DEMAND, results());
    }

    @Override
    public void onJvm() {
        study();
    }

    @Override
    public Object[] results() {
        return new Object[] {losses, violations, worstLoss};
    }

    @Override
    public double tolerance() {
        return 0;
    }
}
