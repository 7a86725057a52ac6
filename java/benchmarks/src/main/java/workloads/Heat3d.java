package workloads;

import java.util.stream.IntStream;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.types.arrays.DoubleArray;
import yardstick.Check;
import yardstick.Inputs;
import yardstick.Size;
import yardstick.Tolerance;

/** One step of the heat equation on a cube of doubles, with a seven-point stencil and a fixed boundary. */
public final class Heat3d extends Bounded {
    private static final double RATE = 0.125;

    private final int n;
    private final DoubleArray now;
    private final DoubleArray next;

    Heat3d(Size size) {
        n = size.pick(64, 163, 320);
        now = input(new DoubleArray(n * n * n));
        next = output(new DoubleArray(n * n * n));
    }

    public static void step(DoubleArray now, DoubleArray next, int n) {
        for (@Parallel int z = 0; z < n; z++) {
            for (@Parallel int y = 0; y < n; y++) {
                for (@Parallel int x = 0; x < n; x++) {
                    int at = (z * n + y) * n + x;
                    if (x == 0 || y == 0 || z == 0 || x == n - 1 || y == n - 1 || z == n - 1) {
                        next.set(at, now.get(at));
                    } else {
                        double around = now.get(at - 1)
                                + now.get(at + 1)
                                + now.get(at - n)
                                + now.get(at + n)
                                + now.get(at - n * n)
                                + now.get(at + n * n);
                        next.set(at, now.get(at) + RATE * (around - 6 * now.get(at)));
                    }
                }
            }
        }
    }

    @Override
    protected void fill(Inputs random) {
        random.uniform(now, 0, 100);
    }

    @Override
    protected void addTasks(TaskGraph graph) {
        graph.task("step", Heat3d::step, now, next, n);
    }

    @Override
    Cost cost() {
        return new Cost(16.0 * n * n * n, 9.0 * n * n * n, Unit.DOUBLE);
    }

    @Override
    protected void check(Check check) {
        check.matrix(next::get, n, n * n, Tolerance.absolute(1e-12), (z, cell) -> {
            int at = z * n * n + cell;
            if (IntStream.of(z, cell / n, cell % n).anyMatch(i -> i == 0 || i == n - 1)) {
                return now.get(at);
            }
            return now.get(at)
                    + RATE
                            * IntStream.of(1, -1, n, -n, n * n, -n * n)
                                    .mapToDouble(step -> now.get(at + step) - now.get(at))
                                    .sum();
        });
    }
}
