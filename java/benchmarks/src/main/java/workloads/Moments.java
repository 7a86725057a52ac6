package workloads;

import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.annotations.Reduce;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;
import yardstick.Check;
import yardstick.Inputs;
import yardstick.Size;
import yardstick.Tolerance;

/** Three reductions in one loop: the dot product of two signals, the energy of their difference, and its peak. */
public final class Moments extends Bounded {

    private final int n;
    private final FloatArray a;
    private final FloatArray b;
    private final FloatArray dot;
    private final FloatArray energy;
    private final FloatArray peak;

    Moments(Size size) {
        n = size.pick(1 << 20, 10_000_019, 1 << 25);
        a = input(new FloatArray(n));
        b = input(new FloatArray(n));
        dot = reduction();
        energy = reduction();
        peak = reduction();
    }

    public static void compare(
            FloatArray a, FloatArray b, @Reduce FloatArray dot, @Reduce FloatArray energy, @Reduce FloatArray peak) {
        for (@Parallel int i = 0; i < a.getSize(); i++) {
            float difference = a.get(i) - b.get(i);
            dot.set(0, dot.get(0) + a.get(i) * b.get(i));
            energy.set(0, energy.get(0) + difference * difference);
            peak.set(0, Math.max(peak.get(0), Math.abs(difference)));
        }
    }

    @Override
    protected void fill(Inputs random) {
        random.uniform(a, 0, 1);
        random.uniform(b, 0, 1);
    }

    @Override
    protected void addTasks(TaskGraph graph) {
        graph.task("compare", Moments::compare, a, b, dot, energy, peak);
    }

    @Override
    Cost cost() {
        return new Cost(8.0 * n, 6.0 * n, Unit.FLOAT);
    }

    @Override
    protected void check(Check check) {
        double products = 0;
        double squares = 0;
        float largest = 0;
        for (int i = 0; i < n; i++) {
            float difference = a.get(i) - b.get(i);
            products += (double) a.get(i) * b.get(i);
            squares += (double) difference * difference;
            largest = Math.max(largest, Math.abs(difference));
        }
        expect(check, dot, products, Tolerance.relative(1e-3));
        expect(check, energy, squares, Tolerance.relative(1e-3));
        expect(check, peak, largest, Tolerance.EXACT);
    }

    private static void expect(Check check, FloatArray result, double want, Tolerance tolerance) {
        check.array(result::get, 1, tolerance, _ -> want);
    }
}
