package routines;

import dev.updraft.algorithms.Fft;
import java.util.List;
import java.util.stream.IntStream;
import programs.Entry;
import programs.Job;
import uk.ac.manchester.tornado.api.TaskGraph;

/** Fourier transforms of complex doubles. */
final class Transforms {
    static final List<Entry> ALL = List.of(
            new Entry("fft1d", large -> large ? batch(6000, 4096) : batch(3, 4096)),
            new Entry("fft2d", large -> plane(large ? 4096 : 64)),
            new Entry("fft_odd", large -> batch(large ? 8000 : 3, 3003)),
            new Entry("fft_prime", large -> batch(large ? 6000 : 3, 1009)),
            new Entry("fft_short", large -> batch(large ? 400_000 : 100, 64)),
            new Entry("fft_long", large -> batch(1, large ? 1 << 24 : 1 << 14)));

    private Transforms() {}

    private static Job batch(int count, int n) {
        double[] in = Inputs.doubles(1, 2 * count * n);
        double[] out = new double[in.length];
        return new Job(
                new TaskGraph("fft").task("fft", () -> Fft.forward(in, out, n)), () -> matches(in, out, 1, n), out);
    }

    private static Job plane(int n) {
        double[] in = Inputs.doubles(1, 2 * n * n);
        double[] out = new double[in.length];
        return new Job(
                new TaskGraph("fft").task("fft", () -> Fft.forward(in, out, n, n)), () -> matches(in, out, n, n), out);
    }

    /** Compares some frequencies with their defining sums. */
    private static boolean matches(double[] in, double[] out, int rows, int columns) {
        int points = rows * columns;
        return Inputs.all(points > 1 << 20 ? 4 : 100, sample -> {
            int at = Math.floorMod(Inputs.mix(sample), in.length / 2);
            int first = at - at % points;
            double re = IntStream.range(0, points)
                    .mapToDouble(j -> {
                        double turns = (double) ((long) (j / columns) * (at % points / columns) % rows) / rows
                                + (double) ((long) j * (at % columns) % columns) / columns;
                        return in[2 * (first + j)] * Math.cos(2 * Math.PI * turns)
                                + in[2 * (first + j) + 1] * Math.sin(2 * Math.PI * turns);
                    })
                    .sum();
            return Math.abs(out[2 * at] - re) < 1e-13 * Math.sqrt(points);
        });
    }
}
