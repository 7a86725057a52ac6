package workloads;

import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.math.TornadoMath;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;
import yardstick.Check;
import yardstick.Inputs;
import yardstick.Size;
import yardstick.Tolerance;

/** Layer normalisation: each row is read for its mean, for its variance, and to be scaled. */
public final class LayerNorm extends Bounded {
    private static final float EPSILON = 1e-5f;

    private final int rows;
    private final int width;
    private final FloatArray in;
    private final FloatArray gain;
    private final FloatArray bias;
    private final FloatArray out;

    LayerNorm(Size size) {
        rows = size.pick(1024, 7001, 32768);
        width = size.pick(256, 769, 1024);
        in = input(new FloatArray(rows * width));
        gain = input(new FloatArray(width));
        bias = input(new FloatArray(width));
        out = output(new FloatArray(rows * width));
    }

    public static void normalise(FloatArray in, FloatArray gain, FloatArray bias, FloatArray out, int rows, int width) {
        for (@Parallel int row = 0; row < rows; row++) {
            int offset = row * width;
            float mean = 0;
            for (int i = 0; i < width; i++) {
                mean += in.get(offset + i);
            }
            mean /= width;
            float variance = 0;
            for (int i = 0; i < width; i++) {
                float deviation = in.get(offset + i) - mean;
                variance += deviation * deviation;
            }
            float scale = 1 / TornadoMath.sqrt(variance / width + EPSILON);
            for (int i = 0; i < width; i++) {
                out.set(offset + i, (in.get(offset + i) - mean) * scale * gain.get(i) + bias.get(i));
            }
        }
    }

    @Override
    protected void fill(Inputs random) {
        random.uniform(in, -1, 3);
        random.uniform(gain, 0.5f, 1.5f);
        random.uniform(bias, -1, 1);
    }

    @Override
    protected void addTasks(TaskGraph graph) {
        graph.task("normalise", LayerNorm::normalise, in, gain, bias, out, rows, width);
    }

    @Override
    Cost cost() {
        return new Cost(8.0 * rows * width, 7.0 * rows * width, Unit.FLOAT);
    }

    @Override
    protected void check(Check check) {
        check.matrix(out::get, rows, width, Tolerance.absolute(1e-4), (row, col) -> {
            double sum = 0;
            double squares = 0;
            for (int i = 0; i < width; i++) {
                double x = in.get(row * width + i);
                sum += x;
                squares += x * x;
            }
            double mean = sum / width;
            double deviation = Math.sqrt(squares / width - mean * mean + EPSILON);
            return (in.get(row * width + col) - mean) / deviation * gain.get(col) + bias.get(col);
        });
    }
}
