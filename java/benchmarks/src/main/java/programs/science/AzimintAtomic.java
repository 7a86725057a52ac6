package programs.science;

import dev.updraft.Atomics;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;

/** Azimint after the smallest repair: atomics, since the @Reduce form runs in order. */
final class AzimintAtomic extends Azimint {
    AzimintAtomic(boolean large) {
        super(large);
    }

    static void integrateAtomically(float[] radius, float[] value, double[] sum, int[] count, double[] mean) {
        int bins = mean.length;
        float largest = 0;
        for (@Parallel int i = 0; i < radius.length; i++) largest = Math.max(largest, radius[i]);
        for (@Parallel int b = 0; b < bins; b++) {
            sum[b] = 0;
            count[b] = 0;
        }
        float scale = bins / largest;
        for (@Parallel int i = 0; i < radius.length; i++) {
            int b = Math.min((int) (radius[i] * scale), bins - 1);
            Atomics.getAndAdd(sum, b, value[i]);
            Atomics.getAndAdd(count, b, 1);
        }
        for (@Parallel int b = 0; b < bins; b++) mean[b] = count[b] == 0 ? 0 : sum[b] / count[b];
    }

    @Override
    public TaskGraph tasks(TaskGraph g) {
        return g.task("integrate", () -> integrateAtomically(radius, value, sum, count, mean));
    }
}
