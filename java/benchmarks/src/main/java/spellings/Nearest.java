package spellings;

import java.util.Arrays;
import java.util.Comparator;
import java.util.stream.IntStream;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.common.TornadoFunctions.Task;

/** The nearest centre to each point. */
final class Nearest {
    private final int dimensions, count;
    private final float[] points, centres;
    private final int[] nearest;

    Nearest(boolean large) {
        dimensions = large ? 32 : 5;
        count = large ? 256 : 19;
        nearest = new int[large ? 500_000 : 403];
        points = Inputs.floats(1, nearest.length * dimensions);
        centres = Inputs.floats(2, count * dimensions);
    }

    Spelling flat() {
        Task task = () -> {
            for (@Parallel int p = 0; p < nearest.length; p++) {
                float least = Float.MAX_VALUE;
                int best = 0;
                for (int c = 0; c < count; c++) {
                    float sum = 0;
                    for (int d = 0; d < dimensions; d++) {
                        float step = points[p * dimensions + d] - centres[c * dimensions + d];
                        sum += step * step;
                    }
                    if (sum < least) {
                        least = sum;
                        best = c;
                    }
                }
                nearest[p] = best;
            }
        };
        return new Spelling(task, nearest);
    }

    private static float distance(float[] a, float[] b) {
        float sum = 0;
        for (int d = 0; d < a.length; d++) sum += (a[d] - b[d]) * (a[d] - b[d]);
        return sum;
    }

    Spelling rows() {
        float[][] all = Inputs.rows(points, dimensions), candidates = Inputs.rows(centres, dimensions);
        Task task = () -> {
            for (int p = 0; p < all.length; p++) {
                float least = Float.MAX_VALUE;
                for (int c = 0; c < candidates.length; c++) {
                    float distance = distance(all[p], candidates[c]);
                    if (distance >= least) continue;
                    least = distance;
                    nearest[p] = c;
                }
            }
        };
        return new Spelling(task, nearest);
    }

    private record Match(int centre, float distance) {}

    Spelling stream() {
        float[][] all = Inputs.rows(points, dimensions), candidates = Inputs.rows(centres, dimensions);
        Task task = () -> Arrays.parallelSetAll(
                nearest,
                p -> IntStream.range(0, candidates.length)
                        .mapToObj(c -> new Match(c, distance(all[p], candidates[c])))
                        .min(Comparator.comparingDouble(Match::distance))
                        .orElseThrow()
                        .centre());
        return new Spelling(task, nearest);
    }
}
