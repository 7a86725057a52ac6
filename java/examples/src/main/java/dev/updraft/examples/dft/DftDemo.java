package dev.updraft.examples.dft;

import dev.updraft.examples.common.Example;
import dev.updraft.examples.common.LogPlot;
import dev.updraft.examples.common.Picture;
import dev.updraft.examples.common.Report;
import dev.updraft.examples.common.Timing;
import dev.updraft.examples.dft.Fourier.Complex;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Parameters;
import uk.ac.manchester.tornado.api.TornadoExecutionPlan;
import uk.ac.manchester.tornado.api.exceptions.TornadoExecutionPlanException;
import uk.ac.manchester.tornado.api.types.matrix.Matrix2DFloat;

/** Transforms a struck chord whose spectrum is known in closed form, or draws a recording's spectrogram. */
@Command(name = "dft", description = "The direct Fourier transform.", showDefaultValues = true)
public final class DftDemo extends Example {
    private static final int POINTS = 4096;
    private static final long MAX_FILE_BYTES = 256 << 20;

    /** A cosine that dies away. Over all the points it makes {@code cycles} cycles and falls by e^{@code decay}. */
    private record Note(double cycles, double decay) {
        double at(int t) {
            return Math.exp(-decay * t / POINTS) * Math.cos(2 * Math.PI * cycles * t / POINTS);
        }

        Complex spectrum(int k) {
            return geometricSeries(cycles - k).plus(geometricSeries(-cycles - k));
        }

        /** Half the sum of r^t, which is (r^n - 1) / (r - 1). */
        private Complex geometricSeries(double turns) {
            Complex ratio = Complex.polar(2 * Math.exp(-decay / POINTS), 2 * Math.PI * turns / POINTS);
            return Complex.polar(Math.exp(-decay), 2 * Math.PI * turns)
                    .plus(new Complex(-1, 0))
                    .dividedBy(ratio.plus(new Complex(-2, 0)));
        }
    }

    private static final List<Note> CHORD = List.of(new Note(261.6, 3), new Note(659.3, 8), new Note(1568.0, 20));

    @Parameters(
            arity = "0..1",
            paramLabel = "WAV",
            description = "A recording of up to 256 MB to draw the spectrogram of.")
    @Nullable
    Path recording;

    /** Creates the command with its defaults. */
    public DftDemo() {}

    @Override
    protected void run(Report report) throws IOException, TornadoExecutionPlanException {
        if (recording == null) {
            save(chord(report));
            return;
        }
        require(Files.isRegularFile(recording), "There is no file " + recording);
        require(Files.size(recording) <= MAX_FILE_BYTES, recording + " is larger than 256 MB");
        save(new Spectrogram(Recording.read(recording)).draw(report));
    }

    private static Picture chord(Report report) throws TornadoExecutionPlanException {
        Matrix2DFloat signal = new Matrix2DFloat(1, POINTS);
        Matrix2DFloat re = new Matrix2DFloat(1, POINTS);
        Matrix2DFloat im = new Matrix2DFloat(1, POINTS);
        IntStream.range(0, POINTS)
                .forEach(t -> signal.set(0, t, (float)
                        CHORD.stream().mapToDouble(note -> note.at(t)).sum()));
        try (TornadoExecutionPlan plan = Fourier.plan(signal, re, im)) {
            double micros = Timing.medianMicros(plan::execute);
            report.time(POINTS + " points", micros, (double) POINTS * POINTS / micros, "million terms/s");
        }
        double worst = IntStream.range(0, POINTS)
                .mapToDouble(k -> {
                    Complex want = CHORD.stream()
                            .map(note -> note.spectrum(k))
                            .reduce(Complex::plus)
                            .orElseThrow();
                    return Math.hypot(re.get(0, k) - want.re(), im.get(0, k) - want.im());
                })
                .max()
                .orElseThrow();
        report.within("the analytic spectrum", worst, 1e-4);

        Picture picture = new Picture(1200, 480);
        double[] magnitudes = IntStream.rangeClosed(0, POINTS / 2)
                .mapToDouble(k -> Math.hypot(re.get(0, k), im.get(0, k)))
                .toArray();
        new LogPlot("SPECTRUM OF THREE DECAYING NOTES", "BIN", magnitudes).draw(picture, 0, 1200);
        return picture;
    }
}
