package workloads;

import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.types.arrays.ByteArray;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;
import yardstick.Check;
import yardstick.Inputs;
import yardstick.Size;
import yardstick.Tolerance;

/** The sum of absolute differences between a square template and every position of an 8-bit image. */
public final class TemplateMatch extends Bounded {

    private final int width;
    private final int height;
    private final int side;
    private final ByteArray image;
    private final ByteArray template;
    private final IntArray differences;

    TemplateMatch(Size size) {
        width = size.pick(128, 1201, 4096);
        height = size.pick(128, 907, 2048);
        side = size.pick(8, 13, 16);
        image = input(new ByteArray((width + side) * (height + side)));
        template = input(new ByteArray(side * side));
        differences = output(new IntArray(width * height));
    }

    public static void match(
            ByteArray image, ByteArray template, IntArray differences, int width, int height, int side) {
        int stride = width + side;
        for (@Parallel int y = 0; y < height; y++) {
            for (@Parallel int x = 0; x < width; x++) {
                int sum = 0;
                for (int row = 0; row < side; row++) {
                    for (int col = 0; col < side; col++) {
                        sum += Math.abs(grey(image, stride, x + col, y + row) - grey(template, side, col, row));
                    }
                }
                differences.set(y * width + x, sum);
            }
        }
    }

    private static int grey(ByteArray image, int stride, int x, int y) {
        return image.get(y * stride + x) & 0xff;
    }

    @Override
    protected void fill(Inputs random) {
        random.uniform(image);
        random.uniform(template);
    }

    @Override
    protected void addTasks(TaskGraph graph) {
        graph.task("match", TemplateMatch::match, image, template, differences, width, height, side);
    }

    @Override
    Cost cost() {
        return new Cost(5.0 * width * height, 3.0 * width * height * side * side, Unit.INT);
    }

    @Override
    protected void check(Check check) {
        check.matrix(differences::get, height, width, Tolerance.EXACT, (y, x) -> {
            int sum = 0;
            for (int i = 0; i < side * side; i++) {
                sum += Math.abs(
                        (image.get((y + i / side) * (width + side) + x + i % side) & 0xff) - (template.get(i) & 0xff));
            }
            return sum;
        });
    }
}
