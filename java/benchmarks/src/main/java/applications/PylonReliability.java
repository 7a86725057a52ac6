package applications;

import dev.updraft.algorithms.LinearAlgebra;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.enums.DataTransferMode;

/** The reliability of a corroded lattice pylon in wind: for each sample, stiffness, deflections and the bar nearest to failure. */
final class PylonReliability implements Problem {
    private static final int LEVELS = 12, FREEDOMS = 4 * LEVELS;
    private static final double MODULUS = 2.1e11, YIELD = 3.55e8;

    /** Joints below zero are fixed to the ground. */
    private record Bar(int from, int to, double cos, double sin, double length, double area) {
        int freedom(int k) {
            return 2 * (k < 2 ? from : to) + k % 2;
        }

        double direction(int k) {
            return (k < 2 ? -1 : 1) * (k % 2 == 0 ? cos : sin);
        }
    }

    private final int samples;
    private final Bar[] bars;
    private final double[] corrosion, gusts, stiffness, motion, utilisation;
    private final int[] failures;

    PylonReliability(boolean large) {
        samples = large ? 12288 : 64;
        List<Bar> frame = new ArrayList<>();
        for (int left = 0; left < 2 * LEVELS; left += 2) {
            frame.add(bar(left - 2, left, 4e-3));
            frame.add(bar(left - 1, left + 1, 4e-3));
            frame.add(bar(left - 2, left + 1, 2e-3));
            frame.add(bar(left - 1, left, 2e-3));
            frame.add(bar(left, left + 1, 1e-3));
        }
        bars = frame.toArray(Bar[]::new);
        corrosion = IntStream.range(0, samples * bars.length)
                .mapToDouble(i -> 0.3 * Hash.unit(1, i))
                .toArray();
        gusts = IntStream.range(0, samples)
                .mapToDouble(s -> 20 + 25.0 * Hash.unit(2, s))
                .toArray();
        stiffness = new double[samples * FREEDOMS * FREEDOMS];
        motion = new double[samples * FREEDOMS];
        utilisation = new double[samples];
        failures = new int[bars.length];
    }

    private static double x(int joint) {
        return (2 * (joint & 1) - 1) * (3 - 0.2 * (joint >> 1));
    }

    private static Bar bar(int from, int to, double area) {
        double dx = x(to) - x(from), dy = 3 * ((to >> 1) - (from >> 1)), length = Math.sqrt(dx * dx + dy * dy);
        return new Bar(from, to, dx / length, dy / length, length, area);
    }

    private double area(int sample, int b) {
        return bars[b].area() * (1 - corrosion[sample * bars.length + b]);
    }

    private void assemble(int sample) {
        int base = sample * FREEDOMS * FREEDOMS;
        for (int b = 0; b < bars.length; b++) {
            Bar bar = bars[b];
            double spring = MODULUS * area(sample, b) / bar.length();
            for (int i = 0; i < 4; i++) {
                for (int j = 0; j < 4; j++) {
                    if (bar.freedom(i) < 0 || bar.freedom(j) < 0) continue;
                    stiffness[base + bar.freedom(i) * FREEDOMS + bar.freedom(j)] +=
                            spring * bar.direction(i) * bar.direction(j);
                }
            }
        }
        for (int f = 0; f < FREEDOMS; f++) {
            int storey = f / 4;
            motion[sample * FREEDOMS + f] = f % 2 == 0 ? gusts[sample] * gusts[sample] * (3 + 0.25 * storey) : -4000;
        }
    }

    /** Stress as a share of what the bar can bear, by yielding or by buckling. */
    private double usage(int sample, int b) {
        Bar bar = bars[b];
        double stretch = 0;
        for (int k = 0; k < 4; k++) {
            if (bar.freedom(k) >= 0) stretch += bar.direction(k) * motion[sample * FREEDOMS + bar.freedom(k)];
        }
        double stress = MODULUS * stretch / bar.length();
        double buckling = Math.PI * Math.PI * MODULUS * 0.4 * area(sample, b) / (bar.length() * bar.length());
        return stress >= 0 ? stress / YIELD : -stress / Math.min(YIELD, buckling);
    }

    private void assess() {
        Arrays.fill(stiffness, 0);
        for (@Parallel int s = 0; s < samples; s++) assemble(s);
        LinearAlgebra.cholesky(stiffness, FREEDOMS);
        LinearAlgebra.solveCholesky(stiffness, motion, FREEDOMS);
        Arrays.fill(failures, 0);
        for (@Parallel int s = 0; s < samples; s++) {
            double worst = 0;
            int weakest = 0;
            for (int b = 0; b < bars.length; b++) {
                double usage = usage(s, b);
                if (usage > worst) {
                    worst = usage;
                    weakest = b;
                }
            }
            utilisation[s] = worst;
            if (worst > 1) failures[weakest]++;
        }
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.transferToDevice(DataTransferMode.FIRST_EXECUTION, bars, corrosion, gusts)
                .task("assess", () -> assess())
                .transferToHost(DataTransferMode.UNDER_DEMAND, utilisation, failures);
    }

    @Override
    public void onJvm() {
        assess();
    }

    @Override
    public Object[] results() {
        return new Object[] {utilisation, failures};
    }

    @Override
    public double tolerance() {
        return 0;
    }
}
