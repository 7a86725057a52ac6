package applications;

import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.enums.DataTransferMode;

/** Finds the beats in many ECG strips, as Pan and Tompkins do, and measures how the heart rate varies. */
final class HeartRhythm implements Problem {
    private static final int TAPS = 21, WINDOW = 24, REFRACTORY = 50, MAX_BEATS = 1024;
    private static final float MILLIS_PER_SAMPLE = 4;

    private final float[][] ecg, filtered, energy;
    private final float[] taps = new float[TAPS], summary;
    private final int[][] beats;
    private final int[] beatCount;

    HeartRhythm(boolean large) {
        int strips = large ? 800 : 6, samples = large ? 30_000 : 3000;
        ecg = new float[strips][samples];
        filtered = new float[strips][samples];
        energy = new float[strips][samples];
        beats = new int[strips][MAX_BEATS];
        beatCount = new int[strips];
        summary = new float[strips * 3];
        for (int k = 0; k < TAPS; k++) taps[k] = Math.max(0, 5 - Math.abs(k - 10)) / 25f - 1f / TAPS;
        for (int s = 0; s < strips; s++) {
            int period = 170 + Hash.below(1, s, 90);
            for (int t = 0; t < samples; t++) {
                int centre = 40 + Hash.below(2, s * 256 + t / period, 30);
                ecg[s][t] = Math.max(0, 8 - Math.abs(t % period - centre)) / 8f + Hash.unit(3, s * samples + t) / 8;
            }
        }
    }

    private void emphasise(float[] raw, float[] band, float[] out) {
        for (@Parallel int t = 0; t < raw.length; t++) {
            float sum = 0;
            for (int k = 0; k < TAPS && k <= t; k++) sum += taps[k] * raw[t - k];
            band[t] = sum;
        }
        for (@Parallel int t = 0; t < raw.length; t++) {
            float sum = 0;
            for (int u = Math.max(2, t - WINDOW + 1); u <= t; u++) {
                float slope = band[u] - band[u - 2];
                sum += slope * slope;
            }
            out[t] = sum;
        }
    }

    /** The threshold follows the heights of recent beats and of recent noise. */
    private static int detect(float[] e, int[] found) {
        float signal = 0.2f, noise = 0;
        int count = 0;
        for (int t = 1; t < e.length - 1; t++) {
            if (e[t] <= e[t - 1] || e[t] < e[t + 1]) continue;
            if (count > 0 && t - found[count - 1] < REFRACTORY) continue;
            if (e[t] > noise + 0.25f * (signal - noise)) {
                found[count++] = t;
                signal += 0.125f * (e[t] - signal);
            } else {
                noise += 0.125f * (e[t] - noise);
            }
        }
        return count;
    }

    private void analyse() {
        for (@Parallel int s = 0; s < ecg.length; s++) emphasise(ecg[s], filtered[s], energy[s]);
        for (@Parallel int s = 0; s < ecg.length; s++) beatCount[s] = detect(energy[s], beats[s]);
        for (@Parallel int s = 0; s < ecg.length; s++) {
            int[] at = beats[s];
            int gaps = beatCount[s] - 1;
            float mean = gaps < 2 ? 0 : (at[gaps] - at[0]) / (float) gaps, spread = 0, jitter = 0;
            for (int b = 1; b <= gaps; b++) {
                int gap = at[b] - at[b - 1], change = b > 1 ? gap - (at[b - 1] - at[b - 2]) : 0;
                spread += (gap - mean) * (gap - mean);
                jitter += change * change;
            }
            summary[3 * s] = MILLIS_PER_SAMPLE * mean;
            summary[3 * s + 1] = MILLIS_PER_SAMPLE * (float) Math.sqrt(spread / Math.max(1, gaps));
            summary[3 * s + 2] = MILLIS_PER_SAMPLE * (float) Math.sqrt(jitter / Math.max(1, gaps - 1));
        }
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.transferToDevice(DataTransferMode.FIRST_EXECUTION, ecg, taps)
                .task("analyse", () -> analyse())
                .transferToHost(DataTransferMode.UNDER_DEMAND, summary, beatCount);
    }

    @Override
    public void onJvm() {
        analyse();
    }

    @Override
    public Object[] results() {
        return new Object[] {summary, beatCount};
    }

    @Override
    public double tolerance() {
        return 0;
    }
}
