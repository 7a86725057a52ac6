package applications;

import java.util.Arrays;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;

/** Finds the periods of variable stars from unevenly sampled light curves, with Lomb-Scargle periodograms. */
final class LombScargle implements Problem {
    private final double[][] time, magnitude, residual, power;
    private final double[] variance, bestFrequency;

    LombScargle(boolean large) {
        int stars = large ? 48 : 3, visits = large ? 320 : 40, frequencies = large ? 8192 : 256;
        time = new double[stars][visits];
        magnitude = new double[stars][visits];
        residual = new double[stars][visits];
        power = new double[stars][frequencies];
        variance = new double[stars];
        bestFrequency = new double[stars];
        for (int s = 0; s < stars; s++) {
            double pulsation = 0.5 + 4.0 * Hash.unit(1, s);
            for (int v = 0; v < visits; v++) {
                int id = s * visits + v;
                time[s][v] = v + 0.9 * Hash.unit(2, id);
                magnitude[s][v] = 15 + Math.sin(pulsation * time[s][v]) + 0.5 * Hash.unit(3, id);
            }
        }
    }

    private double frequency(int bin) {
        return 0.02 + (double) bin / power[0].length;
    }

    private void centre() {
        for (@Parallel int s = 0; s < time.length; s++) {
            double mean = Arrays.stream(magnitude[s]).average().orElse(0);
            double squares = 0;
            for (int v = 0; v < magnitude[s].length; v++) {
                residual[s][v] = magnitude[s][v] - mean;
                squares += residual[s][v] * residual[s][v];
            }
            variance[s] = squares / (magnitude[s].length - 1);
        }
    }

    private static double explained(double[] t, double[] y, double omega) {
        double yc = 0, ys = 0, cc = 0, cs = 0;
        for (int v = 0; v < t.length; v++) {
            double c = Math.cos(omega * t[v]), s = Math.sin(omega * t[v]);
            yc += y[v] * c;
            ys += y[v] * s;
            cc += c * c;
            cs += c * s;
        }
        double ss = t.length - cc;
        return (ss * yc * yc + cc * ys * ys - 2 * cs * yc * ys) / (cc * ss - cs * cs);
    }

    private void periodogram() {
        for (@Parallel int s = 0; s < power.length; s++) {
            for (@Parallel int f = 0; f < power[s].length; f++) {
                power[s][f] = explained(time[s], residual[s], 2 * Math.PI * frequency(f)) / (2 * variance[s]);
            }
        }
    }

    private void peaks() {
        for (@Parallel int s = 0; s < power.length; s++) {
            int best = 0;
            for (int f = 1; f < power[s].length; f++) {
                if (power[s][f] > power[s][best]) best = f;
            }
            bestFrequency[s] = frequency(best);
        }
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.task("centre", () -> centre())
                .task("periodogram", () -> periodogram())
                .task("peaks", () -> peaks());
    }

    @Override
    public void onJvm() {
        centre();
        periodogram();
        peaks();
    }

    @Override
    public Object[] results() {
        return new Object[] {power, bestFrequency};
    }

    @Override
    public double tolerance() {
        return 1e-9;
    }
}
