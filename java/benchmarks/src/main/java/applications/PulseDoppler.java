package applications;

import dev.updraft.algorithms.Fft;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;

/** A pulse-Doppler radar: pulse compression, Doppler filtering and cell-averaging CFAR detection. */
final class PulseDoppler implements Problem {
    private static final int CHIRP = 64;
    private static final int TARGETS = 8;
    private static final int GUARD = 2;
    private static final int TRAINING = 16;
    private static final float THRESHOLD = 6;

    private final int channels;
    private final int pulses;
    private final int gates;
    private final float[] echoes;
    private final float[] chirp;
    private final float[] filter;
    private final float[] window;
    private final float[] compressed;
    private final float[] spectra;
    private final float[] power;
    private final float[] ratio;
    private final int[] detections = new int[1];

    PulseDoppler(boolean large) {
        channels = large ? 12 : 2;
        pulses = large ? 256 : 32;
        gates = large ? 4096 : 256;
        echoes = new float[2 * channels * pulses * gates];
        for (int i = 0; i < echoes.length; i++) {
            echoes[i] = Hash.unit(1, i) - 0.5f;
        }
        for (int t = 0; t < TARGETS; t++) {
            int gate = Hash.below(2, t, gates - CHIRP);
            int bin = Hash.below(3, t, pulses);
            for (int line = 0; line < channels * pulses; line++) {
                for (int k = 0; k < CHIRP; k++) {
                    double phase = sweep(k) + 2 * Math.PI * bin * (line % pulses) / pulses;
                    int at = 2 * (line * gates + gate + k);
                    echoes[at] += (float) (0.05 * Math.cos(phase));
                    echoes[at + 1] += (float) (0.05 * Math.sin(phase));
                }
            }
        }
        chirp = new float[2 * gates];
        for (int k = 0; k < CHIRP; k++) {
            chirp[2 * k] = (float) Math.cos(sweep(k));
            chirp[2 * k + 1] = (float) Math.sin(sweep(k));
        }
        window = new float[pulses];
        for (int p = 0; p < pulses; p++) {
            window[p] = (float) (0.5 - 0.5 * Math.cos(2 * Math.PI * p / pulses));
        }
        filter = new float[2 * gates];
        compressed = new float[echoes.length];
        spectra = new float[echoes.length];
        power = new float[gates * pulses];
        ratio = new float[gates * pulses];
    }

    private static double sweep(int k) {
        return Math.PI * k * k / CHIRP;
    }

    private void compress() {
        Fft.forward(chirp, filter, gates);
        Fft.forward(echoes, compressed, gates);
        for (@Parallel int line = 0; line < channels * pulses; line++) {
            for (@Parallel int k = 0; k < gates; k++) {
                int at = 2 * (line * gates + k);
                float re = compressed[at];
                float im = compressed[at + 1];
                compressed[at] = re * filter[2 * k] + im * filter[2 * k + 1];
                compressed[at + 1] = im * filter[2 * k] - re * filter[2 * k + 1];
            }
        }
        Fft.inverse(compressed, compressed, gates);
    }

    private void doppler() {
        for (@Parallel int c = 0; c < channels; c++) {
            for (@Parallel int g = 0; g < gates; g++) {
                for (@Parallel int p = 0; p < pulses; p++) {
                    int from = 2 * ((c * pulses + p) * gates + g);
                    int to = 2 * ((c * gates + g) * pulses + p);
                    spectra[to] = window[p] * compressed[from];
                    spectra[to + 1] = window[p] * compressed[from + 1];
                }
            }
        }
        Fft.forward(spectra, spectra, pulses);
        for (@Parallel int cell = 0; cell < power.length; cell++) {
            float sum = 0;
            for (int c = 0; c < channels; c++) {
                int at = 2 * (c * power.length + cell);
                sum += spectra[at] * spectra[at] + spectra[at + 1] * spectra[at + 1];
            }
            power[cell] = sum;
        }
    }

    private void detect() {
        int found = 0;
        for (@Parallel int g = 0; g < gates; g++) {
            for (@Parallel int bin = 0; bin < pulses; bin++) {
                float noise = 0;
                int cells = 0;
                for (int d = GUARD + 1; d <= GUARD + TRAINING; d++) {
                    if (g - d >= 0) {
                        noise += power[(g - d) * pulses + bin];
                        cells++;
                    }
                    if (g + d < gates) {
                        noise += power[(g + d) * pulses + bin];
                        cells++;
                    }
                }
                float level = power[g * pulses + bin] * (float) cells / noise;
                ratio[g * pulses + bin] = level;
                if (level > THRESHOLD) {
                    found++;
                }
            }
        }
        detections[0] = found;
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.task("compress", () -> compress())
                .task("doppler", () -> doppler())
                .task("detect", () -> detect());
    }

    @Override
    public void onJvm() {
        compress();
        doppler();
        detect();
    }

    @Override
    public Object[] results() {
        return new Object[] {ratio, detections};
    }

    @Override
    public double tolerance() {
        return 0;
    }
}
