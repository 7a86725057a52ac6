package programs.data;

import java.util.Arrays;
import programs.Job;
import programs.data.Nn.Activation;
import programs.data.Nn.Linear;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;

/** One SGD step of a 784-1024-1024-10 classifier on 4096 samples. New weights go to a copy, so every step is the same. */
final class Mlp {
    static final float RATE = 0.1f;

    record Net(Linear first, Linear second, Linear last) {
        Net(int inputs, int hidden) {
            this(Linear.random(10, inputs, hidden), Linear.random(20, hidden, hidden), Linear.random(30, hidden, 10));
        }
    }

    record Work(float[] h1, float[] h2, float[] d1, float[] d2, float[] d3) {
        Work(int batch, int hidden) {
            this(
                    new float[batch * hidden],
                    new float[batch * hidden],
                    new float[batch * hidden],
                    new float[batch * hidden],
                    new float[batch * 10]);
        }
    }

    static void backward(Linear layer, float[] input, float[] outputDelta, float[] inputDelta) {
        int inputs = layer.inputs(), outputs = layer.outputs();
        for (@Parallel int row = 0; row < input.length / inputs; row++) {
            for (@Parallel int i = 0; i < inputs; i++) {
                float sum = 0;
                for (int o = 0; o < outputs; o++) {
                    sum += outputDelta[row * outputs + o] * layer.weight()[o * inputs + i];
                }
                inputDelta[row * inputs + i] = input[row * inputs + i] > 0 ? sum : 0;
            }
        }
    }

    static void update(Linear layer, float[] input, float[] delta, Linear updated) {
        int inputs = layer.inputs(), outputs = layer.outputs(), batch = input.length / inputs;
        for (@Parallel int o = 0; o < outputs; o++) {
            for (@Parallel int i = 0; i < inputs; i++) {
                float gradient = 0;
                for (int row = 0; row < batch; row++) {
                    gradient += delta[row * outputs + o] * input[row * inputs + i];
                }
                updated.weight()[o * inputs + i] = layer.weight()[o * inputs + i] - RATE / batch * gradient;
            }
        }
        for (@Parallel int o = 0; o < outputs; o++) {
            float gradient = 0;
            for (int row = 0; row < batch; row++) {
                gradient += delta[row * outputs + o];
            }
            updated.bias()[o] = layer.bias()[o] - RATE / batch * gradient;
        }
    }

    static void step(Net net, float[] x, int[] labels, Work w, Net updated) {
        net.first.apply(x, w.h1, Activation.RELU);
        net.second.apply(w.h1, w.h2, Activation.RELU);
        net.last.apply(w.h2, w.d3, Activation.NONE);
        Nn.softmax(w.d3, 10, 10);
        for (@Parallel int row = 0; row < labels.length; row++) {
            w.d3[row * 10 + labels[row]] -= 1;
        }
        backward(net.last, w.h2, w.d3, w.d2);
        backward(net.second, w.h1, w.d2, w.d1);
        update(net.last, w.h2, w.d3, updated.last);
        update(net.second, w.h1, w.d2, updated.second);
        update(net.first, x, w.d1, updated.first);
    }

    /** Recomputes 256 weights and their biases from the device's activations and deltas. */
    static boolean followsGradient(Linear layer, float[] input, float[] delta, Linear updated) {
        int inputs = layer.inputs(), outputs = layer.outputs(), batch = input.length / inputs;
        return Gen.all(256, sample -> {
            int o = Gen.below(7, sample, outputs), i = Gen.below(8, sample, inputs);
            double weight = layer.weight()[o * inputs + i], bias = layer.bias()[o];
            for (int row = 0; row < batch; row++) {
                weight -= (double) RATE / batch * delta[row * outputs + o] * input[row * inputs + i];
                bias -= (double) RATE / batch * delta[row * outputs + o];
            }
            return Gen.close(updated.weight()[o * inputs + i], weight, 2e-7)
                    && Gen.close(updated.bias()[o], bias, 2e-7);
        });
    }

    static Job job(boolean large) {
        int batch = large ? 4096 : 64, inputs = large ? 784 : 48, hidden = large ? 1024 : 64, checked = 64;
        Net net = new Net(inputs, hidden), updated = new Net(inputs, hidden);
        float[] x = Gen.floats(1, batch * inputs, 1);
        int[] labels = Gen.ints(batch, i -> Gen.below(2, i, 10));
        Work w = new Work(batch, hidden);
        return new Job(
                new TaskGraph("mlp").task("step", () -> step(net, x, labels, w, updated)),
                () -> {
                    Work expected = new Work(checked, hidden);
                    step(
                            net,
                            Arrays.copyOf(x, checked * inputs),
                            Arrays.copyOf(labels, checked),
                            expected,
                            new Net(inputs, hidden));
                    Gen.digest(Gen.sumOfMagnitudes(updated.first.bias()));
                    return Gen.close(w.d3, 0, expected.d3, 1e-4)
                            && Gen.close(w.d1, 0, expected.d1, 1e-4)
                            && followsGradient(net.first, x, w.d1, updated.first)
                            && followsGradient(net.second, w.h1, w.d2, updated.second)
                            && followsGradient(net.last, w.h2, w.d3, updated.last);
                },
                w,
                updated);
    }
}
