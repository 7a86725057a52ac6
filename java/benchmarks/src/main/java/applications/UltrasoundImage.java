package applications;

import dev.updraft.algorithms.Fft;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.enums.DataTransferMode;

/** Plane-wave ultrasound: gain, analytic signal, delay-and-sum over all angles, and log compression. Lengths are in samples. */
final class UltrasoundImage implements Problem {
    private static final int ELEMENTS = 128, SAMPLES = 2048;
    private static final float PITCH = 4, RANGE_DB = 60;
    private final int angles, rows, columns;
    private final short[] echoes;
    private final float[] sines, cosines, signal, envelope, image;

    UltrasoundImage(boolean large) {
        angles = large ? 11 : 2;
        rows = large ? 1024 : 48;
        columns = large ? 256 : 32;
        echoes = new short[angles * ELEMENTS * SAMPLES];
        for (int i = 0; i < echoes.length; i++) echoes[i] = (short) (Hash.below(1, i, 2001) - 1000);
        sines = new float[angles];
        cosines = new float[angles];
        for (int a = 0; a < angles; a++) {
            sines[a] = (float) Math.sin(0.04 * (a - angles / 2));
            cosines[a] = (float) Math.cos(0.04 * (a - angles / 2));
        }
        signal = new float[2 * echoes.length];
        envelope = new float[rows * columns];
        image = new float[rows * columns];
    }

    /** Keeps a band of positive frequencies around a quarter of the sampling rate. */
    private static float passband(int bin) {
        float offset = (bin - SAMPLES / 4) / (SAMPLES / 8f);
        return Math.max(0, 2 * (1 - offset * offset));
    }

    private void analyticSignal() {
        for (@Parallel int i = 0; i < echoes.length; i++) {
            signal[2 * i] = echoes[i] * (1 + (i % SAMPLES) / 1024f);
            signal[2 * i + 1] = 0;
        }
        Fft.forward(signal, signal, SAMPLES);
        for (@Parallel int i = 0; i < echoes.length; i++) {
            float gain = passband(i % SAMPLES);
            signal[2 * i] *= gain;
            signal[2 * i + 1] *= gain;
        }
        Fft.inverse(signal, signal, SAMPLES);
    }

    private float focus(float x, float z) {
        float aperture = z / 3, re = 0, im = 0;
        for (int e = 0; e < ELEMENTS; e++) {
            float dx = x - (e - 63.5f) * PITCH;
            if (Math.abs(dx) >= aperture) continue;
            float weight = 1 - dx * dx / (aperture * aperture);
            float back = (float) Math.sqrt(dx * dx + z * z);
            for (int a = 0; a < angles; a++) {
                float delay = z * cosines[a] + x * sines[a] + back;
                if (delay < 0 || delay >= SAMPLES - 1) continue;
                int sample = (int) delay;
                float fraction = delay - sample;
                int at = 2 * ((a * ELEMENTS + e) * SAMPLES + sample);
                re += weight * (signal[at] + fraction * (signal[at + 2] - signal[at]));
                im += weight * (signal[at + 1] + fraction * (signal[at + 3] - signal[at + 1]));
            }
        }
        return (float) Math.sqrt(re * re + im * im);
    }

    private void form() {
        analyticSignal();
        for (@Parallel int row = 0; row < rows; row++) {
            for (@Parallel int column = 0; column < columns; column++) {
                envelope[row * columns + column] = focus(column * 512f / columns - 256, 32 + row * 870f / rows);
            }
        }
        float peak = 0;
        for (@Parallel int i = 0; i < envelope.length; i++) peak = Math.max(peak, envelope[i]);
        for (@Parallel int i = 0; i < envelope.length; i++) {
            float decibels = 20 * (float) Math.log10(envelope[i] / peak + 1e-3f);
            image[i] = 255 * (1 + decibels / RANGE_DB);
        }
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.transferToDevice(DataTransferMode.FIRST_EXECUTION, echoes, sines, cosines)
                .task("form", () -> form())
                .transferToHost(DataTransferMode.UNDER_DEMAND, image);
    }

    @Override
    public void onJvm() {
        form();
    }

    @Override
    public Object[] results() {
        return new Object[] {image};
    }

    @Override
    public double tolerance() {
        return 1e-6;
    }
}
