package applications;

import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.math.TornadoMath;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;

/** Splits a wideband IQ stream into eight FM stations, demodulates them, and filters down to audio. */
final class FmReceiver implements Problem {
    private static final int STATIONS = 8, TAPS = 64, DECIMATION = 8, AUDIO_TAPS = 32, AUDIO_DECIMATION = 4;
    private final int length, audioLength;
    private final FloatArray iq, tapsRe, tapsIm, audioTaps, re, im, frequency, audio;

    FmReceiver(boolean large) {
        int samples = large ? 1 << 25 : 1 << 14;
        length = (samples - TAPS) / DECIMATION + 1;
        audioLength = (length - 1 - AUDIO_TAPS) / AUDIO_DECIMATION + 1;
        float[] air = new float[8192];
        for (int t = 0; t < 4096; t++) {
            double x = 0, y = 0;
            for (int s = 0; s < STATIONS; s++) {
                double phase = 2 * Math.PI * s * t / STATIONS + 5 * Math.sin(2 * Math.PI * (s + 1) * t / 4096);
                x += Math.cos(phase);
                y += Math.sin(phase);
            }
            air[2 * t] = (float) x;
            air[2 * t + 1] = (float) y;
        }
        iq = new FloatArray(2 * samples);
        for (int i = 0; i < 2 * samples; i++) iq.set(i, air[i % 8192] + 0.25f * (Hash.unit(1, i) - 0.5f));
        tapsRe = new FloatArray(STATIONS * TAPS);
        tapsIm = new FloatArray(STATIONS * TAPS);
        for (int s = 0; s < STATIONS; s++) {
            for (int k = 0; k < TAPS; k++) {
                tapsRe.set(s * TAPS + k, (float) (hann(k, TAPS) * Math.cos(2 * Math.PI * s * k / STATIONS)));
                tapsIm.set(s * TAPS + k, (float) (-hann(k, TAPS) * Math.sin(2 * Math.PI * s * k / STATIONS)));
            }
        }
        audioTaps = new FloatArray(AUDIO_TAPS);
        for (int k = 0; k < AUDIO_TAPS; k++) audioTaps.set(k, (float) hann(k, AUDIO_TAPS));
        re = new FloatArray(STATIONS * length);
        im = new FloatArray(STATIONS * length);
        frequency = new FloatArray(STATIONS * (length - 1));
        audio = new FloatArray(STATIONS * audioLength);
    }

    private static double hann(int k, int n) {
        return (1 - Math.cos(2 * Math.PI * (k + 0.5) / n)) / n;
    }

    static void tune(FloatArray iq, FloatArray tapsRe, FloatArray tapsIm, FloatArray re, FloatArray im, int length) {
        for (@Parallel int s = 0; s < STATIONS; s++) {
            for (@Parallel int t = 0; t < length; t++) {
                float sumRe = 0, sumIm = 0;
                for (int k = 0; k < TAPS; k++) {
                    float x = iq.get(2 * (t * DECIMATION + k)), y = iq.get(2 * (t * DECIMATION + k) + 1);
                    float a = tapsRe.get(s * TAPS + k), b = tapsIm.get(s * TAPS + k);
                    sumRe += x * a - y * b;
                    sumIm += x * b + y * a;
                }
                re.set(s * length + t, sumRe);
                im.set(s * length + t, sumIm);
            }
        }
    }

    static void discriminate(FloatArray re, FloatArray im, FloatArray frequency, int length) {
        for (@Parallel int s = 0; s < STATIONS; s++) {
            for (@Parallel int t = 0; t < length - 1; t++) {
                int i = s * length + t;
                float dot = re.get(i + 1) * re.get(i) + im.get(i + 1) * im.get(i);
                float cross = im.get(i + 1) * re.get(i) - re.get(i + 1) * im.get(i);
                frequency.set(s * (length - 1) + t, TornadoMath.atan2(cross, dot));
            }
        }
    }

    static void lowPass(FloatArray in, FloatArray taps, FloatArray out, int inLength, int outLength) {
        for (@Parallel int s = 0; s < STATIONS; s++) {
            for (@Parallel int t = 0; t < outLength; t++) {
                float sum = 0;
                for (int k = 0; k < taps.getSize(); k++)
                    sum += taps.get(k) * in.get(s * inLength + t * AUDIO_DECIMATION + k);
                out.set(s * outLength + t, sum);
            }
        }
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.task("tune", FmReceiver::tune, iq, tapsRe, tapsIm, re, im, length)
                .task("discriminate", FmReceiver::discriminate, re, im, frequency, length)
                .task("lowPass", FmReceiver::lowPass, frequency, audioTaps, audio, length - 1, audioLength);
    }

    @Override
    public void onJvm() {
        tune(iq, tapsRe, tapsIm, re, im, length);
        discriminate(re, im, frequency, length);
        lowPass(frequency, audioTaps, audio, length - 1, audioLength);
    }

    @Override
    public Object[] results() {
        return new Object[] {audio};
    }

    @Override
    public double tolerance() {
        return 1e-5;
    }
}
