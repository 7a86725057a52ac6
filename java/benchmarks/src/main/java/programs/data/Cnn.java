package programs.data;

import java.util.Arrays;
import programs.Job;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;

/** A ResNet basic block with folded batch norms and a 2x2 max pool, on 32 images of 64x56x56. */
final class Cnn {
    record Shape(int batch, int channels, int side) {
        int at(int n, int c, int y, int x) {
            return ((n * channels + c) * side + y) * side + x;
        }

        int size() {
            return batch * channels * side * side;
        }
    }

    record Conv(float[] weight, float[] bias) {
        Conv(int seed, int channels) {
            this(
                    Gen.floats(seed, channels * channels * 9, (float) Math.sqrt(3.0 / (channels * 9))),
                    Gen.floats(seed + 1, channels, 0.1f));
        }

        /** A padded 3x3 convolution, then the residual if there is one, then ReLU. */
        void apply(Shape s, float[] input, float[] residual, float[] output) {
            for (@Parallel int n = 0; n < s.batch; n++) {
                for (@Parallel int o = 0; o < s.channels; o++) {
                    for (@Parallel int y = 0; y < s.side; y++) {
                        for (@Parallel int x = 0; x < s.side; x++) {
                            float sum = bias[o];
                            for (int c = 0; c < s.channels; c++) {
                                for (int ky = 0; ky < 3; ky++) {
                                    for (int kx = 0; kx < 3; kx++) {
                                        int iy = y + ky - 1, ix = x + kx - 1;
                                        if (iy >= 0 && iy < s.side && ix >= 0 && ix < s.side) {
                                            sum += input[s.at(n, c, iy, ix)]
                                                    * weight[((o * s.channels + c) * 3 + ky) * 3 + kx];
                                        }
                                    }
                                }
                            }
                            output[s.at(n, o, y, x)] =
                                    Math.max(0, residual == null ? sum : sum + residual[s.at(n, o, y, x)]);
                        }
                    }
                }
            }
        }
    }

    static void pool(Shape s, float[] input, float[] output) {
        Shape half = new Shape(s.batch, s.channels, s.side / 2);
        for (@Parallel int n = 0; n < s.batch; n++) {
            for (@Parallel int c = 0; c < s.channels; c++) {
                for (@Parallel int y = 0; y < half.side; y++) {
                    for (@Parallel int x = 0; x < half.side; x++) {
                        int corner = s.at(n, c, 2 * y, 2 * x);
                        output[half.at(n, c, y, x)] = Math.max(
                                Math.max(input[corner], input[corner + 1]),
                                Math.max(input[corner + s.side], input[corner + s.side + 1]));
                    }
                }
            }
        }
    }

    static void block(Shape s, Conv first, Conv second, float[] x, float[] a, float[] b, float[] output) {
        first.apply(s, x, null, a);
        second.apply(s, a, x, b);
        pool(s, b, output);
    }

    static Job job(boolean large) {
        Shape s = large ? new Shape(32, 64, 56) : new Shape(2, 16, 12), one = new Shape(1, s.channels, s.side);
        Conv first = new Conv(10, s.channels), second = new Conv(20, s.channels);
        float[] x = Gen.floats(1, s.size(), 1),
                a = new float[s.size()],
                b = new float[s.size()],
                output = new float[s.size() / 4];
        return new Job(
                new TaskGraph("cnn").task("block", () -> block(s, first, second, x, a, b, output)),
                () -> {
                    Gen.digest(Gen.sumOfMagnitudes(output));
                    return Gen.all(2, end -> {
                        int from = end * (s.batch - 1) * one.size();
                        float[] expected = new float[one.size() / 4];
                        block(
                                one,
                                first,
                                second,
                                Arrays.copyOfRange(x, from, from + one.size()),
                                new float[one.size()],
                                new float[one.size()],
                                expected);
                        return Gen.close(output, from / 4, expected, 1e-4);
                    });
                },
                output);
    }
}
