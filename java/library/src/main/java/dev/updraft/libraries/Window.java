package dev.updraft.libraries;

import dev.updraft.engine.Routine;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;

/**
 * A window that slides over images, which are stored in the order image, channel, row, column.
 *
 * @param n the number of images
 * @param c their channels
 * @param h their rows
 * @param w their columns
 * @param r the window's rows
 * @param s the window's columns
 * @param pad the zeros on each side of an image
 * @param stride the distance from one place of the window to the next
 */
public record Window(int n, int c, int h, int w, int r, int s, int pad, int stride) {
    /** Throws unless the window fits. */
    public Window {
        Sizes.requireAtLeast("The least size of the images", Math.min(Math.min(n, c), Math.min(h, w)), 1);
        Sizes.requireAtLeast("The window's size", Math.min(r, s), 1);
        Sizes.requireAtLeast("stride", stride, 1);
        Sizes.requireAtLeast("pad", pad, 0);
        if (Math.max(h, w) + 2L * pad > Integer.MAX_VALUE || r > h + 2 * pad || s > w + 2 * pad) {
            throw new IllegalArgumentException("A window of " + r + " by " + s + " does not fit images of " + h + " by "
                    + w + " with a padding of " + pad);
        }
    }

    private int rows() {
        return (h + 2 * pad - r) / stride + 1;
    }

    private int columns() {
        return (w + 2 * pad - s) / stride + 1;
    }

    /** Keeps the greatest element under the window, which has no padding. */
    public void pool(FloatArray input, FloatArray output) {
        int rows = rows();
        int columns = columns();
        for (@Parallel int plane = 0; plane < n * c; plane++) {
            for (@Parallel int y = 0; y < rows; y++) {
                for (@Parallel int x = 0; x < columns; x++) {
                    float greatest = Float.NEGATIVE_INFINITY;
                    for (int i = 0; i < r; i++) {
                        for (int j = 0; j < s; j++) {
                            greatest = Math.max(greatest, input.get((plane * h + y * stride + i) * w + x * stride + j));
                        }
                    }
                    output.set((plane * rows + y) * columns + x, greatest);
                }
            }
        }
    }

    /** Checks the arguments of {@link #pool}, and describes it for cuDNN. */
    public Routine pooling(FloatArray input, FloatArray output) {
        Sizes.requireApart(output, input);
        return describe(Routine.of("pool", input, output), input, output, c);
    }

    /** Correlates the images with {@code k} filters, which are stored like images. */
    public void convolve(FloatArray input, FloatArray filters, FloatArray output, int k) {
        int rows = rows();
        int columns = columns();
        for (@Parallel int image = 0; image < n; image++) {
            for (@Parallel int filter = 0; filter < k; filter++) {
                for (@Parallel int y = 0; y < rows; y++) {
                    for (@Parallel int x = 0; x < columns; x++) {
                        float sum = correlate(input, image, filters, filter, y * stride - pad, x * stride - pad);
                        output.set(((image * k + filter) * rows + y) * columns + x, sum);
                    }
                }
            }
        }
    }

    private float correlate(FloatArray input, int image, FloatArray filters, int filter, int top, int left) {
        float sum = 0;
        for (int channel = 0; channel < c; channel++) {
            for (int i = 0; i < r; i++) {
                for (int j = 0; j < s; j++) {
                    boolean isInside = top + i >= 0 && top + i < h && left + j >= 0 && left + j < w;
                    float pixel = isInside ? input.get(((image * c + channel) * h + top + i) * w + left + j) : 0;
                    sum = Math.fma(pixel, filters.get(((filter * c + channel) * r + i) * s + j), sum);
                }
            }
        }
        return sum;
    }

    /** Checks the arguments of {@link #convolve}, and describes it for cuDNN. */
    public Routine convolution(FloatArray input, FloatArray filters, FloatArray output, int k) {
        Sizes.requireAtLeast("k", k, 1);
        Sizes.requireRoom("filter", filters, k, c, r, s);
        Sizes.requireApart(output, input, filters);
        return describe(Routine.of("convolution", input, filters, output).with("k", k), input, output, k);
    }

    private Routine describe(Routine routine, FloatArray input, FloatArray output, int outputChannels) {
        Sizes.requireRoom("input", input, n, c, h, w);
        Sizes.requireRoom("output", output, n, outputChannels, rows(), columns());
        Routine images = routine.with("n", n).with("c", c).with("h", h).with("w", w);
        Routine window = images.with("r", r).with("s", s).with("pad", pad).with("stride", stride);
        return window.with("rows", rows()).with("columns", columns());
    }
}
