package dev.updraft.examples.dft;

import dev.updraft.examples.common.Picture;
import dev.updraft.examples.common.Report;
import java.util.Locale;
import java.util.stream.IntStream;
import uk.ac.manchester.tornado.api.TornadoExecutionPlan;
import uk.ac.manchester.tornado.api.exceptions.TornadoExecutionPlanException;
import uk.ac.manchester.tornado.api.types.matrix.Matrix2DFloat;

/** Draws the transforms of Hann-windowed frames, spread evenly over a recording. */
final class Spectrogram {
    private static final int WINDOW = 512;
    private static final int BINS = WINDOW / 2 + 1;
    private static final int FRAMES = 1024;
    private static final int BATCH = 128;
    private static final int BIN_HEIGHT = 2;
    private static final int CAPTION_HEIGHT = 32;
    private static final double RANGE_DECIBELS = 90;

    private final Recording recording;
    private final Matrix2DFloat frames = new Matrix2DFloat(BATCH, WINDOW);
    private final Matrix2DFloat re = new Matrix2DFloat(BATCH, BINS);
    private final Matrix2DFloat im = new Matrix2DFloat(BATCH, BINS);

    Spectrogram(Recording recording) {
        this.recording = recording;
    }

    Picture draw(Report report) throws TornadoExecutionPlanException {
        Picture picture = new Picture(FRAMES, BINS * BIN_HEIGHT + CAPTION_HEIGHT);
        double worst = 0;
        try (TornadoExecutionPlan plan = Fourier.plan(frames, re, im)) {
            for (int first = 0; first < FRAMES; first += BATCH) {
                cutFrames(first);
                plan.execute();
                for (int frame = 0; frame < BATCH; frame++) {
                    worst = Math.max(worst, energyError(frame));
                    for (int bin = 0; bin < BINS; bin++) {
                        picture.rectangle(
                                first + frame, (BINS - 1 - bin) * BIN_HEIGHT, 1, BIN_HEIGHT, colour(power(frame, bin)));
                    }
                }
                report.progress("%d of %d frames".formatted(first + BATCH, FRAMES));
            }
        }
        report.within("each frame's spectrum has its energy", worst, 1e-6);
        picture.label(
                8,
                BINS * BIN_HEIGHT + 8,
                String.format(
                        Locale.ROOT,
                        "0-%.1f SECONDS ACROSS   0-%.0f HZ UP",
                        recording.length() / recording.rate(),
                        recording.rate() / 2));
        return picture;
    }

    private void cutFrames(int first) {
        for (int frame = 0; frame < BATCH; frame++) {
            int start = (int) ((long) (first + frame) * recording.length() / FRAMES) - WINDOW / 2;
            for (int t = 0; t < WINDOW; t++) {
                frames.set(frame, t, recording.at(start + t) * (float) Math.pow(Math.sin(Math.PI * t / WINDOW), 2));
            }
        }
    }

    /** Parseval's theorem. All bins but the first and last stand for their mirror images too. */
    private double energyError(int frame) {
        double inTime = IntStream.range(0, WINDOW)
                .mapToDouble(t -> Math.pow(frames.get(frame, t), 2))
                .sum();
        double inFrequency = IntStream.range(0, WINDOW)
                        .mapToDouble(k -> power(frame, Math.min(k, WINDOW - k)))
                        .sum()
                / WINDOW;
        return Math.abs(inFrequency - inTime) / Math.max(inTime, Double.MIN_NORMAL);
    }

    private double power(int frame, int bin) {
        return Math.pow(re.get(frame, bin), 2) + Math.pow(im.get(frame, bin), 2);
    }

    /** Black through red and yellow to white, which is a tone at full scale. */
    private static int colour(double power) {
        double level = 1 + 10 * Math.log10(power / Math.pow(WINDOW / 4.0, 2)) / RANGE_DECIBELS;
        int colour = 0;
        for (int channel = 0; channel < 3; channel++) {
            colour = colour << 8 | (int) Math.clamp(255 * (3 * level - channel), 0, 255);
        }
        return colour;
    }
}
