package workloads;

import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;
import yardstick.Check;
import yardstick.Inputs;
import yardstick.Size;
import yardstick.Tolerance;

/** A long finite impulse response filter over a signal. */
public final class Fir extends Bounded {

    private final int n;
    private final int taps;
    private final FloatArray signal;
    private final FloatArray response;
    private final FloatArray out;

    Fir(Size size) {
        n = size.pick(1 << 16, 2_000_003, 1 << 24);
        taps = size.pick(64, 151, 256);
        signal = input(new FloatArray(n + taps - 1));
        response = input(new FloatArray(taps));
        out = output(new FloatArray(n));
    }

    public static void filter(FloatArray signal, FloatArray response, FloatArray out) {
        int taps = response.getSize();
        for (@Parallel int i = 0; i < out.getSize(); i++) {
            float sum = 0;
            for (int k = 0; k < taps; k++) {
                sum += response.get(k) * signal.get(i + taps - 1 - k);
            }
            out.set(i, sum);
        }
    }

    @Override
    protected void fill(Inputs random) {
        random.uniform(signal, -1, 1);
        random.uniform(response, -1, 1);
    }

    @Override
    protected void addTasks(TaskGraph graph) {
        graph.task("filter", Fir::filter, signal, response, out);
    }

    @Override
    Cost cost() {
        return new Cost(8.0 * n, 2.0 * n * taps, Unit.FLOAT);
    }

    @Override
    protected void check(Check check) {
        check.array(out::get, n, Tolerance.absolute(1e-4), i -> {
            double sum = 0;
            for (int k = 0; k < taps; k++) {
                sum += (double) signal.get(i + k) * response.get(taps - 1 - k);
            }
            return sum;
        });
    }
}
