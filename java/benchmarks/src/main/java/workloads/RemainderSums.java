package workloads;

import dev.updraft.math.Remainders;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;
import yardstick.Check;
import yardstick.Inputs;
import yardstick.Size;
import yardstick.Tolerance;

/** Sums of float remainders by 32 divisors each, so that arithmetic outweighs memory. It has a twin in CUDA. */
public final class RemainderSums extends Bounded {
    /** Dividends whose quotients fit a float's significand. */
    static final float NEAR = 1e4f;

    /** Dividends about 120 binary orders above their divisors. */
    static final float FAR = 1e37f;

    private static final int TERMS = 32;
    private static final float GROWTH = 1.03125f;

    private final boolean withQuotient;
    private final float magnitude;

    private final int n;
    private final FloatArray x;
    private final FloatArray y;
    private final FloatArray sums;

    RemainderSums(Size size, boolean withQuotient, float magnitude) {
        n = size.pick(1 << 12, 300_007, 1 << 22);
        x = input(new FloatArray(n));
        y = input(new FloatArray(n));
        sums = output(new FloatArray(n));
        this.withQuotient = withQuotient;
        this.magnitude = magnitude;
    }

    public static void truncated(FloatArray x, FloatArray y, FloatArray sums) {
        for (@Parallel int i = 0; i < x.getSize(); i++) {
            float divisor = y.get(i);
            float sum = 0;
            for (int term = 0; term < TERMS; term++) {
                sum += x.get(i) % divisor;
                divisor *= GROWTH;
            }
            sums.set(i, sum);
        }
    }

    public static void nearest(FloatArray x, FloatArray y, FloatArray sums) {
        for (@Parallel int i = 0; i < x.getSize(); i++) {
            float divisor = y.get(i);
            float sum = 0;
            int quotients = 0;
            for (int term = 0; term < TERMS; term++) {
                Remainders.OfFloat result = Remainders.remquo(x.get(i), divisor);
                sum += result.remainder();
                quotients += result.quotient() & 7;
                divisor *= GROWTH;
            }
            sums.set(i, sum + quotients);
        }
    }

    @Override
    protected void fill(Inputs random) {
        random.uniform(x, magnitude / 1000, magnitude);
        random.uniform(y, 1, 2);
    }

    @Override
    protected void addTasks(TaskGraph graph) {
        graph.task("sum", withQuotient ? RemainderSums::nearest : RemainderSums::truncated, x, y, sums);
    }

    @Override
    Cost cost() {
        return new Cost(12.0 * n, 3.0 * TERMS * n, Unit.FLOAT);
    }

    @Override
    protected void check(Check check) {
        check.array(sums::get, n, Tolerance.EXACT, i -> {
            float divisor = y.get(i);
            float sum = 0;
            int quotients = 0;
            for (int term = 0; term < TERMS; term++) {
                double remainder = withQuotient ? Math.IEEEremainder(x.get(i), divisor) : x.get(i) % divisor;
                sum += (float) remainder;
                quotients += (int) Math.rint((x.get(i) % (8.0 * divisor) - remainder) / divisor) & 7;
                divisor *= GROWTH;
            }
            return withQuotient ? sum + quotients : sum;
        });
    }
}
