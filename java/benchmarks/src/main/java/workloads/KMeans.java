package workloads;

import java.util.stream.IntStream;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;
import yardstick.Check;
import yardstick.Inputs;
import yardstick.Size;
import yardstick.Tolerance;

/** The assignment step of Rodinia's k-means: the nearest centre to each point, with features stored by point. */
public final class KMeans extends Bounded {

    private final int count;
    private final int features;
    private final int clusters;
    private final FloatArray points;
    private final FloatArray centres;
    private final IntArray nearest;

    KMeans(Size size) {
        count = size.pick(1 << 13, 200_003, 1 << 20);
        features = size.pick(16, 27, 32);
        clusters = size.pick(16, 41, 64);
        points = input(new FloatArray(count * features));
        centres = input(new FloatArray(clusters * features));
        nearest = output(new IntArray(count));
    }

    public static void assign(FloatArray points, FloatArray centres, IntArray nearest, int features, int clusters) {
        for (@Parallel int p = 0; p < nearest.getSize(); p++) {
            int best = 0;
            float bestDistance = Float.MAX_VALUE;
            for (int c = 0; c < clusters; c++) {
                float distance = distance(points, p, centres, c, features);
                if (distance < bestDistance) {
                    bestDistance = distance;
                    best = c;
                }
            }
            nearest.set(p, best);
        }
    }

    private static float distance(FloatArray a, int rowOfA, FloatArray b, int rowOfB, int features) {
        float sum = 0;
        for (int f = 0; f < features; f++) {
            float difference = a.get(rowOfA * features + f) - b.get(rowOfB * features + f);
            sum += difference * difference;
        }
        return sum;
    }

    @Override
    protected void fill(Inputs random) {
        // Halves make every distance exact, with or without contraction.
        random.halves(points, -64, 64);
        random.halves(centres, -64, 64);
    }

    @Override
    protected void addTasks(TaskGraph graph) {
        graph.task("assign", KMeans::assign, points, centres, nearest, features, clusters);
    }

    @Override
    Cost cost() {
        return new Cost(4.0 * count * (features + 1), 3.0 * count * features * clusters, Unit.FLOAT);
    }

    @Override
    protected void check(Check check) {
        check.array(
                nearest::get,
                count,
                Tolerance.EXACT,
                p -> IntStream.range(0, clusters)
                        .reduce((a, b) ->
                                distance(points, p, centres, b, features) < distance(points, p, centres, a, features)
                                        ? b
                                        : a)
                        .orElseThrow());
    }
}
