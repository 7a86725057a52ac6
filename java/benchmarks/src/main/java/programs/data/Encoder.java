package programs.data;

import java.util.Arrays;
import programs.Job;
import programs.data.Nn.Activation;
import programs.data.Nn.LayerNorm;
import programs.data.Nn.Linear;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;

/** One BERT-base encoder layer in FP32, on 32 sequences of 128 tokens. */
final class Encoder {
    static final int HEAD = 64;

    record Layer(Linear qkv, Linear projection, LayerNorm attentionNorm, Linear up, Linear down, LayerNorm outputNorm) {
        Layer(int width) {
            this(
                    Linear.random(10, width, 3 * width),
                    Linear.random(12, width, width),
                    LayerNorm.random(14, width),
                    Linear.random(16, width, 4 * width),
                    Linear.random(18, 4 * width, width),
                    LayerNorm.random(20, width));
        }
    }

    record Work(
            float[] qkv,
            float[] weights,
            float[] context,
            float[] sum,
            float[] normed,
            float[] hidden,
            float[] output) {
        Work(int rows, int tokens, int width) {
            this(
                    new float[rows * 3 * width],
                    new float[rows * width / HEAD * tokens],
                    new float[rows * width],
                    new float[rows * width],
                    new float[rows * width],
                    new float[rows * 4 * width],
                    new float[rows * width]);
        }
    }

    static void attend(float[] qkv, int batch, int tokens, int width, float[] weights, float[] context) {
        int heads = width / HEAD;
        for (@Parallel int b = 0; b < batch; b++) {
            for (@Parallel int h = 0; h < heads; h++) {
                for (@Parallel int i = 0; i < tokens; i++) {
                    for (@Parallel int j = 0; j < tokens; j++) {
                        float sum = 0;
                        for (int d = 0; d < HEAD; d++) {
                            sum += qkv[(b * tokens + i) * 3 * width + h * HEAD + d]
                                    * qkv[(b * tokens + j) * 3 * width + width + h * HEAD + d];
                        }
                        weights[((b * heads + h) * tokens + i) * tokens + j] = sum * 0.125f;
                    }
                }
            }
        }
        Nn.softmax(weights, tokens, tokens);
        for (@Parallel int b = 0; b < batch; b++) {
            for (@Parallel int h = 0; h < heads; h++) {
                for (@Parallel int i = 0; i < tokens; i++) {
                    for (@Parallel int d = 0; d < HEAD; d++) {
                        float sum = 0;
                        for (int j = 0; j < tokens; j++) {
                            sum += weights[((b * heads + h) * tokens + i) * tokens + j]
                                    * qkv[(b * tokens + j) * 3 * width + 2 * width + h * HEAD + d];
                        }
                        context[(b * tokens + i) * width + h * HEAD + d] = sum;
                    }
                }
            }
        }
    }

    static void encode(Layer layer, float[] x, int batch, int tokens, Work w) {
        layer.qkv.apply(x, w.qkv, Activation.NONE);
        attend(w.qkv, batch, tokens, layer.qkv.inputs(), w.weights, w.context);
        layer.projection.apply(w.context, w.sum, Activation.NONE);
        Nn.add(w.sum, x);
        layer.attentionNorm.apply(w.sum, w.normed);
        layer.up.apply(w.normed, w.hidden, Activation.GELU);
        layer.down.apply(w.hidden, w.sum, Activation.NONE);
        Nn.add(w.sum, w.normed);
        layer.outputNorm.apply(w.sum, w.output);
    }

    static Job job(boolean large) {
        int batch = large ? 32 : 2, tokens = large ? 128 : 16, width = large ? 768 : 128, each = tokens * width;
        Layer layer = new Layer(width);
        float[] x = Gen.floats(1, batch * each, 1);
        Work w = new Work(batch * tokens, tokens, width);
        return new Job(
                new TaskGraph("encoder").task("encode", () -> encode(layer, x, batch, tokens, w)),
                () -> {
                    Gen.digest(Gen.sumOfMagnitudes(w.output));
                    return Gen.all(2, end -> {
                        int from = end * (batch - 1) * each;
                        Work expected = new Work(tokens, tokens, width);
                        encode(layer, Arrays.copyOfRange(x, from, from + each), 1, tokens, expected);
                        return Gen.close(w.output, from, expected.output, 1e-3);
                    });
                },
                w.output);
    }
}
