package workloads;

import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;
import yardstick.Check;
import yardstick.Inputs;
import yardstick.Size;
import yardstick.Tolerance;

/** A 3x3 convolution layer with bias and ReLU, on channel-major images without padding. */
public final class ConvLayer extends Bounded {

    private final int channels;
    private final int filters;
    private final int side;
    private final FloatArray in;
    private final FloatArray weights;
    private final FloatArray bias;
    private final FloatArray out;

    ConvLayer(Size size) {
        channels = size.pick(8, 29, 64);
        filters = size.pick(16, 47, 128);
        side = size.pick(64, 151, 256);
        in = input(new FloatArray(channels * (side + 2) * (side + 2)));
        weights = input(new FloatArray(filters * channels * 9));
        bias = input(new FloatArray(filters));
        out = output(new FloatArray(filters * side * side));
    }

    public static void forward(
            FloatArray in, FloatArray weights, FloatArray bias, FloatArray out, int channels, int filters, int side) {
        int inSide = side + 2;
        for (@Parallel int f = 0; f < filters; f++) {
            for (@Parallel int y = 0; y < side; y++) {
                for (@Parallel int x = 0; x < side; x++) {
                    float sum = bias.get(f);
                    for (int c = 0; c < channels; c++) {
                        for (int ky = 0; ky < 3; ky++) {
                            for (int kx = 0; kx < 3; kx++) {
                                sum += in.get((c * inSide + y + ky) * inSide + x + kx)
                                        * weights.get(((f * channels + c) * 3 + ky) * 3 + kx);
                            }
                        }
                    }
                    out.set((f * side + y) * side + x, Math.max(sum, 0f));
                }
            }
        }
    }

    @Override
    protected void fill(Inputs random) {
        random.uniform(in, -1, 1);
        random.uniform(weights, -1, 1);
        random.uniform(bias, -1, 1);
    }

    @Override
    protected void addTasks(TaskGraph graph) {
        graph.task("forward", ConvLayer::forward, in, weights, bias, out, channels, filters, side);
    }

    @Override
    Cost cost() {
        return new Cost(4.0 * (in.getSize() + out.getSize()), 18.0 * channels * out.getSize(), Unit.FLOAT);
    }

    @Override
    protected void check(Check check) {
        check.matrix(out::get, filters, side * side, Tolerance.absolute(2e-4), (f, pixel) -> {
            double sum = bias.get(f);
            for (int tap = 0; tap < 9 * channels; tap++) {
                sum += (double) weights.get(f * channels * 9 + tap)
                        * in.get((tap / 9 * (side + 2) + pixel / side + tap / 3 % 3) * (side + 2)
                                + pixel % side
                                + tap % 3);
            }
            return Math.max(sum, 0);
        });
    }
}
