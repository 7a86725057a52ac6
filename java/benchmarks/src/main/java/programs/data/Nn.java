package programs.data;

import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.math.TornadoMath;

/** Layers that the networks share. Weights are stored as PyTorch stores them: one row for each output. */
final class Nn {
    enum Activation {
        NONE,
        RELU,
        GELU;

        float apply(float x) {
            return switch (this) {
                case NONE -> x;
                case RELU -> Math.max(x, 0);
                case GELU -> 0.5f * x * (1 + TornadoMath.tanh(0.7978846f * (x + 0.044715f * x * x * x)));
            };
        }
    }

    record Linear(float[] weight, float[] bias, int inputs, int outputs) {
        static Linear random(int seed, int inputs, int outputs) {
            return new Linear(
                    Gen.floats(seed, inputs * outputs, (float) Math.sqrt(3.0 / inputs)),
                    Gen.floats(seed + 1, outputs, 0.1f),
                    inputs,
                    outputs);
        }

        void apply(float[] x, float[] y, Activation activation) {
            for (@Parallel int row = 0; row < x.length / inputs; row++) {
                for (@Parallel int o = 0; o < outputs; o++) {
                    float sum = 0;
                    for (int i = 0; i < inputs; i++) {
                        sum += x[row * inputs + i] * weight[o * inputs + i];
                    }
                    y[row * outputs + o] = activation.apply(sum + bias[o]);
                }
            }
        }
    }

    record LayerNorm(float[] gain, float[] bias) {
        static LayerNorm random(int seed, int width) {
            return new LayerNorm(Gen.floats(seed, width, 1.5f), Gen.floats(seed + 1, width, 0.1f));
        }

        void apply(float[] x, float[] y) {
            int width = gain.length;
            for (@Parallel int row = 0; row < x.length / width; row++) {
                float mean = 0, variance = 0;
                for (int i = 0; i < width; i++) {
                    mean += x[row * width + i];
                }
                mean /= width;
                for (int i = 0; i < width; i++) {
                    float deviation = x[row * width + i] - mean;
                    variance += deviation * deviation;
                }
                float scale = 1 / TornadoMath.sqrt(variance / width + 1e-5f);
                for (@Parallel int i = 0; i < width; i++) {
                    y[row * width + i] = (x[row * width + i] - mean) * scale * gain[i] + bias[i];
                }
            }
        }
    }

    static void add(float[] sum, float[] term) {
        for (@Parallel int i = 0; i < sum.length; i++) {
            sum[i] += term[i];
        }
    }

    /** Softmax, in place, of the first {@code length} elements of each row. */
    static void softmax(float[] x, int stride, int length) {
        for (@Parallel int row = 0; row < x.length / stride; row++) {
            float max = Float.NEGATIVE_INFINITY, sum = 0;
            for (int i = 0; i < length; i++) {
                max = Math.max(max, x[row * stride + i]);
            }
            for (int i = 0; i < length; i++) {
                x[row * stride + i] = TornadoMath.exp(x[row * stride + i] - max);
                sum += x[row * stride + i];
            }
            for (@Parallel int i = 0; i < length; i++) {
                x[row * stride + i] /= sum;
            }
        }
    }
}
