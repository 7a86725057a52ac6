package applications;

import dev.updraft.algorithms.Fft;
import dev.updraft.algorithms.LinearAlgebra;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;

/** Mel-frequency cepstral coefficients of a batch of audio clips, less each clip's mean. */
final class MelCepstrum implements Problem {
    private static final int RATE = 16_000;
    private static final int WINDOW = 400;
    private static final int HOP = 160;
    private static final int POINTS = 512;
    private static final int BINS = POINTS / 2 + 1;
    private static final int BANDS = 40;
    private static final int COEFFICIENTS = 13;

    private final short[][] clips;
    private final int framesPerClip;
    private final float[] hamming = new float[WINDOW];
    private final float[] bank = new float[BINS * BANDS];
    private final float[] cosines = new float[BANDS * COEFFICIENTS];
    private final float[] frames;
    private final float[] spectra;
    private final float[] power;
    private final float[] bands;
    private final float[] features;

    MelCepstrum(boolean large) {
        int samples = large ? 10 * RATE : RATE / 2;
        clips = new short[large ? 64 : 2][samples];
        for (int c = 0; c < clips.length; c++) {
            for (int i = 0; i < samples; i++) {
                int period = 40 + Hash.below(1, c * 1000 + i / 2000, 120);
                int noise = Hash.below(2, c * samples + i, 1000) - 500;
                clips[c][i] = (short) ((i % period) * 16_000 / period - 8000 + noise);
            }
        }
        for (int i = 0; i < WINDOW; i++) {
            hamming[i] = (float) (0.54 - 0.46 * Math.cos(2 * Math.PI * i / (WINDOW - 1)));
        }
        double spacing = mel(RATE / 2.0) / (BANDS + 1);
        for (int b = 0; b < BANDS; b++) {
            for (int k = 0; k < BINS; k++) {
                double position = mel((double) k * RATE / POINTS) / spacing;
                bank[k * BANDS + b] = (float) Math.max(0, 1 - Math.abs(position - (b + 1)));
            }
            for (int k = 0; k < COEFFICIENTS; k++) {
                cosines[b * COEFFICIENTS + k] =
                        (float) (Math.sqrt(2.0 / BANDS) * Math.cos(Math.PI * k * (b + 0.5) / BANDS));
            }
        }
        framesPerClip = 1 + (samples - WINDOW) / HOP;
        int total = clips.length * framesPerClip;
        frames = new float[total * POINTS];
        spectra = new float[total * BINS * 2];
        power = new float[total * BINS];
        bands = new float[total * BANDS];
        features = new float[total * COEFFICIENTS];
    }

    private static double mel(double hertz) {
        return 1127 * Math.log(1 + hertz / 700);
    }

    private static float emphasised(short[] clip, int i) {
        float previous = i > 0 ? (float) clip[i - 1] : 0f;
        return ((float) clip[i] - 0.97f * previous) / 32768f;
    }

    private void extract() {
        int total = clips.length * framesPerClip;
        for (@Parallel int c = 0; c < clips.length; c++) {
            for (@Parallel int f = 0; f < framesPerClip; f++) {
                for (@Parallel int i = 0; i < POINTS; i++) {
                    frames[(c * framesPerClip + f) * POINTS + i] =
                            i < WINDOW ? hamming[i] * emphasised(clips[c], f * HOP + i) : 0f;
                }
            }
        }
        Fft.forwardReal(frames, spectra, POINTS);
        for (@Parallel int i = 0; i < power.length; i++) {
            power[i] = spectra[2 * i] * spectra[2 * i] + spectra[2 * i + 1] * spectra[2 * i + 1];
        }
        LinearAlgebra.multiply(power, bank, bands, total, BINS, BANDS);
        for (@Parallel int i = 0; i < bands.length; i++) {
            bands[i] = (float) Math.log(bands[i] + 1e-6f);
        }
        LinearAlgebra.multiply(bands, cosines, features, total, BANDS, COEFFICIENTS);
        for (@Parallel int c = 0; c < clips.length; c++) {
            for (@Parallel int k = 0; k < COEFFICIENTS; k++) {
                int first = c * framesPerClip * COEFFICIENTS + k;
                float sum = 0;
                for (int f = 0; f < framesPerClip; f++) {
                    sum += features[first + f * COEFFICIENTS];
                }
                float mean = sum / (float) framesPerClip;
                for (int f = 0; f < framesPerClip; f++) {
                    features[first + f * COEFFICIENTS] -= mean;
                }
            }
        }
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.task("extract", () -> extract());
    }

    @Override
    public void onJvm() {
        extract();
    }

    @Override
    public Object[] results() {
        return new Object[] {features};
    }

    @Override
    public double tolerance() {
        return 1e-4;
    }
}
