package yardstick;

import java.util.stream.IntStream;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.annotations.Reduce;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;

/** The sum of a float array. The inputs add up exactly in any order, so the check is exact. */
public final class Sum extends Workload {
    private final int n;
    private final FloatArray x, result;

    Sum(Size size) {
        n = size.pick(3 << 23, 40_000_003, 1 << 26);
        x = input(new FloatArray(n));
        result = reduction();
    }

    public static void sum(FloatArray x, @Reduce FloatArray result) {
        result.set(0, 0.0f);
        for (@Parallel int i = 0; i < x.getSize(); i++) {
            result.set(0, result.get(0) + x.get(i));
        }
    }

    @Override
    protected void fill(Inputs random) {
        random.halves(x, -8, 8);
    }

    @Override
    protected void addTasks(TaskGraph graph) {
        graph.task("sum", Sum::sum, x, result);
    }

    @Override
    protected Runnable onJvm(Heap heap) {
        float[] x = heap.in(this.x), result = heap.out(this.result);
        return () -> result[0] =
                (float) IntStream.range(0, n).parallel().mapToDouble(i -> x[i]).reduce(0, Double::sum);
    }

    @Override
    protected void check(Check check) {
        check.array(result::get, 1, Tolerance.EXACT, _ -> {
            double sum = 0;
            for (int i = 0; i < n; i++) {
                sum += x.get(i);
            }
            return sum;
        });
    }
}
