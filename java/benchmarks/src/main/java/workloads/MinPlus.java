package workloads;

import java.util.stream.IntStream;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;
import yardstick.Check;
import yardstick.Inputs;
import yardstick.Size;
import yardstick.Tolerance;

/** One squaring of an integer distance matrix, as in all-pairs shortest paths. */
public final class MinPlus extends Bounded {

    private final int n;
    private final IntArray distances;
    private final IntArray shorter;

    MinPlus(Size size) {
        n = size.pick(192, 1013, 2048);
        distances = input(new IntArray(n * n));
        shorter = output(new IntArray(n * n));
    }

    public static void relax(IntArray distances, IntArray shorter, int n) {
        for (@Parallel int from = 0; from < n; from++) {
            for (@Parallel int to = 0; to < n; to++) {
                int best = distances.get(from * n + to);
                for (int via = 0; via < n; via++) {
                    best = Math.min(best, distances.get(from * n + via) + distances.get(via * n + to));
                }
                shorter.set(from * n + to, best);
            }
        }
    }

    @Override
    protected void fill(Inputs random) {
        random.uniform(distances, 1, 1 << 20);
    }

    @Override
    protected void addTasks(TaskGraph graph) {
        graph.task("relax", MinPlus::relax, distances, shorter, n);
    }

    @Override
    Cost cost() {
        return new Cost(8.0 * n * n, 2.0 * n * n * n, Unit.INT);
    }

    @Override
    protected void check(Check check) {
        check.matrix(
                shorter::get,
                n,
                n,
                Tolerance.EXACT,
                (from, to) -> IntStream.range(0, n)
                        .map(via -> distances.get(from * n + via) + distances.get(via * n + to))
                        .reduce(distances.get(from * n + to), Math::min));
    }
}
