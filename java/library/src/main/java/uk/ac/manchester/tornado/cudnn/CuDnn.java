package uk.ac.manchester.tornado.cudnn;

import dev.updraft.libraries.Activation;
import dev.updraft.libraries.Attention;
import dev.updraft.libraries.Sizes;
import dev.updraft.libraries.Softmax;
import dev.updraft.libraries.Window;
import dev.updraft.plan.LibraryCall;
import uk.ac.manchester.tornado.api.common.LibraryTaskDescriptor;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;
import uk.ac.manchester.tornado.api.types.arrays.HalfFloatArray;

/**
 * Layers of neural networks, for {@code TaskGraph.libraryTask}. Images are stored in the order image (n), channel (c),
 * row (h), column (w).
 */
public final class CuDnn {
    /** The library's name in a descriptor. */
    public static final String LIBRARY_NAME = "nvidia/cudnn";

    private CuDnn() {}

    /** Takes the softmax of each row. */
    public static LibraryTaskDescriptor cudnnSoftmax(FloatArray input, FloatArray output, int rows, int cols) {
        var softmax = new Softmax(input, output, rows, cols);
        return LibraryCall.of(LIBRARY_NAME, "cudnnSoftmax", softmax.routine(), softmax::run);
    }

    /** Takes the positive part of each element. */
    public static LibraryTaskDescriptor cudnnRelu(FloatArray input, FloatArray output, int size) {
        return activate("cudnnRelu", Activation.RELU, input, output, size);
    }

    /** Takes the logistic function of each element. */
    public static LibraryTaskDescriptor cudnnSigmoid(FloatArray input, FloatArray output, int size) {
        return activate("cudnnSigmoid", Activation.SIGMOID, input, output, size);
    }

    /** Takes the hyperbolic tangent of each element. */
    public static LibraryTaskDescriptor cudnnTanh(FloatArray input, FloatArray output, int size) {
        return activate("cudnnTanh", Activation.TANH, input, output, size);
    }

    private static LibraryTaskDescriptor activate(
            String function, Activation activation, FloatArray input, FloatArray output, int size) {
        return LibraryCall.of(
                LIBRARY_NAME,
                function,
                activation.routine(input, output, size),
                () -> activation.run(input, output, size));
    }

    /** Keeps the greatest element under each place of a square window. There is no padding. */
    public static LibraryTaskDescriptor cudnnMaxPool2d(
            FloatArray input, FloatArray output, int n, int c, int h, int w, int window, int stride) {
        var sliding = new Window(n, c, h, w, window, window, 0, stride);
        return LibraryCall.of(
                LIBRARY_NAME, "cudnnMaxPool2d", sliding.pooling(input, output), () -> sliding.pool(input, output));
    }

    /** Correlates images, padded with zeros, with k filters of c by r by s. */
    public static LibraryTaskDescriptor cudnnConv2d(
            FloatArray input,
            FloatArray filter,
            FloatArray output,
            int n,
            int c,
            int h,
            int w,
            int k,
            int r,
            int s,
            int pad,
            int stride) {
        var sliding = new Window(n, c, h, w, r, s, pad, stride);
        return LibraryCall.of(
                LIBRARY_NAME,
                "cudnnConv2d",
                sliding.convolution(input, filter, output, k),
                () -> sliding.convolve(input, filter, output, k));
    }

    /**
     * Sets O to softmax(scale Q K') V, for b sequences of h heads. Each head's Q and O have sQ rows of d, and its K and V
     * have sKv. If it is causal, query i sees only the keys up to i.
     */
    public static LibraryTaskDescriptor sdpaForward(
            HalfFloatArray q,
            HalfFloatArray k,
            HalfFloatArray v,
            HalfFloatArray o,
            int b,
            int h,
            int sQ,
            int sKv,
            int d,
            float scale,
            boolean causal) {
        Sizes.requireRoom("q", q, b, h, sQ, d);
        var attention = new Attention(b * h, sQ, sKv, d, scale, causal);
        return LibraryCall.of(
                LIBRARY_NAME, "sdpaForward", attention.routine(q, k, v, o), () -> attention.run(q, k, v, o));
    }
}
