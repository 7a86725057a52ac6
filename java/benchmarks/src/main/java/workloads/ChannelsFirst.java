package workloads;

import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.types.arrays.ByteArray;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;
import yardstick.Check;
import yardstick.Inputs;
import yardstick.Size;
import yardstick.Tolerance;

/** Turns a batch of byte feature maps from channels-last into normalised floats, channels first. */
public final class ChannelsFirst extends Bounded {

    private final int images;
    private final int pixels;
    private final int channels;
    private final ByteArray in;
    private final FloatArray means;
    private final FloatArray out;

    ChannelsFirst(Size size) {
        images = size.pick(2, 5, 16);
        pixels = size.pick(4096, 20_011, 50_176);
        channels = size.pick(32, 43, 64);
        in = input(new ByteArray(images * pixels * channels));
        means = input(new FloatArray(channels));
        out = output(new FloatArray(images * pixels * channels));
    }

    public static void convert(ByteArray in, FloatArray means, FloatArray out, int images, int pixels, int channels) {
        for (@Parallel int image = 0; image < images; image++) {
            for (@Parallel int p = 0; p < pixels; p++) {
                for (int c = 0; c < channels; c++) {
                    int value = Byte.toUnsignedInt(in.get((image * pixels + p) * channels + c));
                    out.set((image * channels + c) * pixels + p, value * (1f / 255) - means.get(c));
                }
            }
        }
    }

    @Override
    protected void fill(Inputs random) {
        random.uniform(in);
        random.uniform(means, 0, 1);
    }

    @Override
    protected void addTasks(TaskGraph graph) {
        graph.task("convert", ChannelsFirst::convert, in, means, out, images, pixels, channels);
    }

    @Override
    Cost cost() {
        return new Cost(5.0 * in.getSize(), 2.0 * in.getSize(), Unit.FLOAT);
    }

    @Override
    protected void check(Check check) {
        check.matrix(
                out::get,
                images * channels,
                pixels,
                Tolerance.absolute(1e-6),
                (plane, p) -> (in.get((plane / channels * pixels + p) * channels + plane % channels) & 0xff) / 255.0
                        - means.get(plane % channels));
    }
}
