package programs.science;

import dev.updraft.Atomics;
import uk.ac.manchester.tornado.api.annotations.Parallel;

/** Pic after the smallest repair: atomics for the scatter, which races silently under @Reduce. */
final class PicAtomic extends Pic {
    PicAtomic(boolean large) {
        super(large);
    }

    @Override
    void step() {
        push();
        Data.clear(rho);
        for (@Parallel int p = 0; p < n; p++) {
            int i = (int) x[p], j = (int) y[p];
            double a = x[p] - i, b = y[p] - j;
            Atomics.getAndAdd(rho, node(i, j), (1 - a) * (1 - b));
            Atomics.getAndAdd(rho, node(i, j + 1), (1 - a) * b);
            Atomics.getAndAdd(rho, node(i + 1, j), a * (1 - b));
            Atomics.getAndAdd(rho, node(i + 1, j + 1), a * b);
        }
    }
}
