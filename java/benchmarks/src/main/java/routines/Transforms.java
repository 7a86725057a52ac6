package routines;

import dev.updraft.algorithms.Fft;
import java.util.List;
import java.util.stream.IntStream;
import programs.Job;
import uk.ac.manchester.tornado.api.TaskGraph;

/** Fourier transforms of complex doubles. */
final class Transforms {
    static final List<Routine> ALL = List.of(
            new Routine("fft1d", size -> batch(size[0], size[1]), "3x4096", "6000x4096"),
            new Routine("fft2d", size -> plane(size[0]), "64", "4096"),
            new Routine("fft_odd", size -> batch(size[0], size[1]), "3x3003", "8000x3003"),
            new Routine("fft_prime", size -> batch(size[0], size[1]), "3x1009", "6000x1009"));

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
