package workloads;

import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.math.TornadoMath;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;
import yardstick.Check;
import yardstick.Inputs;
import yardstick.Size;
import yardstick.Tolerance;

/** The cross-entropy loss of each row of logits against its label. */
public final class CrossEntropy extends Bounded {

    private final int rows;
    private final int classes;
    private final FloatArray logits;
    private final IntArray labels;
    private final FloatArray losses;

    CrossEntropy(Size size) {
        rows = size.pick(512, 3001, 8192);
        classes = size.pick(1000, 2999, 8000);
        logits = input(new FloatArray(rows * classes));
        labels = input(new IntArray(rows));
        losses = output(new FloatArray(rows));
    }

    public static void loss(FloatArray logits, IntArray labels, FloatArray losses, int classes) {
        for (@Parallel int row = 0; row < losses.getSize(); row++) {
            int start = row * classes;
            int end = start + classes;
            float max = Float.NEGATIVE_INFINITY;
            for (int i = start; i < end; i++) {
                if (logits.get(i) > max) {
                    max = logits.get(i);
                }
            }
            float total = 0;
            for (int i = start; i < end; i++) {
                total += TornadoMath.exp(logits.get(i) - max);
            }
            losses.set(row, max + TornadoMath.log(total) - logits.get(start + labels.get(row)));
        }
    }

    @Override
    protected void fill(Inputs random) {
        random.uniform(logits, -4, 4);
        random.uniform(labels, 0, classes);
    }

    @Override
    protected void addTasks(TaskGraph graph) {
        graph.task("loss", CrossEntropy::loss, logits, labels, losses, classes);
    }

    @Override
    Cost cost() {
        return new Cost(4.0 * rows * classes, 4.0 * rows * classes, Unit.FLOAT);
    }

    @Override
    protected void check(Check check) {
        check.array(losses::get, rows, Tolerance.absolute(1e-4), row -> {
            double sum = 0;
            for (int i = 0; i < classes; i++) {
                sum += Math.exp(logits.get(row * classes + i));
            }
            return Math.log(sum) - logits.get(row * classes + labels.get(row));
        });
    }
}
