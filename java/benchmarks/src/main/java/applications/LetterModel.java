package applications;

import java.util.Arrays;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.annotations.Reduce;
import uk.ac.manchester.tornado.api.enums.DataTransferMode;
import uk.ac.manchester.tornado.api.math.TornadoMath;

/** Trains a network that predicts the next letter from eight embedded ones, by back-propagation with momentum. */
final class LetterModel implements Problem {
    private static final int LETTERS = 64, CONTEXT = 8, WIDTH = 16, INPUTS = CONTEXT * WIDTH, HIDDEN = 256, STEPS = 5;

    private static final class Parameter {
        final float[] initial, value, gradient, velocity;

        Parameter(int seed, int size, float scale) {
            initial = new float[size];
            for (int i = 0; i < size; i++) initial[i] = scale * (Hash.unit(seed, i) - 0.5f);
            value = new float[size];
            gradient = new float[size];
            velocity = new float[size];
        }

        void reset() {
            System.arraycopy(initial, 0, value, 0, value.length);
            Arrays.fill(velocity, 0);
        }

        void descend() {
            for (@Parallel int i = 0; i < value.length; i++) {
                velocity[i] = 0.9f * velocity[i] + gradient[i];
                value[i] -= 0.5f * velocity[i];
            }
        }
    }

    private final Parameter embedding = new Parameter(2, LETTERS * WIDTH, 2);
    private final Parameter w1 = new Parameter(3, HIDDEN * INPUTS, 0.25f), b1 = new Parameter(0, HIDDEN, 0);
    private final Parameter w2 = new Parameter(4, LETTERS * HIDDEN, 0.25f), b2 = new Parameter(0, LETTERS, 0);
    private final Parameter[] parameters = {embedding, w1, b1, w2, b2};
    private final int batch;
    private final int[] text;
    private final float[] input, hidden, output, dInput, dHidden, loss = new float[STEPS];

    LetterModel(boolean large) {
        batch = large ? 2048 : 32;
        text = new int[STEPS * batch + CONTEXT];
        Arrays.setAll(text, i -> Hash.below(1, i, LETTERS) * Hash.below(5, i / 3, LETTERS) / LETTERS);
        input = new float[batch * INPUTS];
        dInput = new float[batch * INPUTS];
        hidden = new float[batch * HIDDEN];
        dHidden = new float[batch * HIDDEN];
        output = new float[batch * LETTERS];
    }

    private void forward(float[] x, Parameter w, Parameter b, float[] y, int ins, int outs) {
        for (@Parallel int n = 0; n < batch; n++) {
            for (@Parallel int o = 0; o < outs; o++) {
                float sum = b.value[o];
                for (int i = 0; i < ins; i++) sum += x[n * ins + i] * w.value[o * ins + i];
                y[n * outs + o] = sum;
            }
        }
    }

    private void backward(float[] x, Parameter w, Parameter b, float[] dy, float[] dx, int ins, int outs) {
        for (@Parallel int o = 0; o < outs; o++) {
            for (@Parallel int i = 0; i < ins; i++) {
                float sum = 0;
                for (int n = 0; n < batch; n++) sum += dy[n * outs + o] * x[n * ins + i];
                w.gradient[o * ins + i] = sum;
            }
        }
        for (@Parallel int o = 0; o < outs; o++) {
            float sum = 0;
            for (int n = 0; n < batch; n++) sum += dy[n * outs + o];
            b.gradient[o] = sum;
        }
        for (@Parallel int n = 0; n < batch; n++) {
            for (@Parallel int i = 0; i < ins; i++) {
                float sum = 0;
                for (int o = 0; o < outs; o++) sum += dy[n * outs + o] * w.value[o * ins + i];
                dx[n * ins + i] = sum;
            }
        }
    }

    /** Gives the mean loss, and replaces the output by its gradient. */
    private float crossEntropy(int first) {
        @Reduce float total = 0;
        for (@Parallel int n = 0; n < batch; n++) {
            int row = n * LETTERS, target = text[first + n + CONTEXT];
            float top = output[row], sum = 0;
            for (int c = 1; c < LETTERS; c++) top = Math.max(top, output[row + c]);
            for (int c = 0; c < LETTERS; c++) sum += TornadoMath.exp(output[row + c] - top);
            total += TornadoMath.log(sum) + top - output[row + target];
            for (int c = 0; c < LETTERS; c++) {
                output[row + c] = (TornadoMath.exp(output[row + c] - top) / sum - (c == target ? 1 : 0)) / batch;
            }
        }
        return total / batch;
    }

    private int embedded(int first, int i) {
        return text[first + i / INPUTS + i % INPUTS / WIDTH] * WIDTH + i % WIDTH;
    }

    private void scatter(int first, @Reduce float[] gradient) {
        Arrays.fill(gradient, 0);
        for (@Parallel int i = 0; i < dInput.length; i++) gradient[embedded(first, i)] += dInput[i];
    }

    private void train() {
        for (Parameter p : parameters) p.reset();
        for (int step = 0; step < STEPS; step++) {
            int first = step * batch;
            for (@Parallel int i = 0; i < input.length; i++) input[i] = embedding.value[embedded(first, i)];
            forward(input, w1, b1, hidden, INPUTS, HIDDEN);
            for (@Parallel int i = 0; i < hidden.length; i++) hidden[i] = TornadoMath.tanh(hidden[i]);
            forward(hidden, w2, b2, output, HIDDEN, LETTERS);
            loss[step] = crossEntropy(first);
            backward(hidden, w2, b2, output, dHidden, HIDDEN, LETTERS);
            for (@Parallel int i = 0; i < hidden.length; i++) dHidden[i] *= 1 - hidden[i] * hidden[i];
            backward(input, w1, b1, dHidden, dInput, INPUTS, HIDDEN);
            scatter(first, embedding.gradient);
            for (Parameter p : parameters) p.descend();
        }
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.transferToDevice(DataTransferMode.FIRST_EXECUTION, text, embedding.initial, w1.initial, w2.initial)
                .task("train", () -> train())
                .transferToHost(DataTransferMode.UNDER_DEMAND, results());
    }

    @Override
    public void onJvm() {
        train();
    }

    @Override
    public Object[] results() {
        return new Object[] {b2.value, loss, w1.value, embedding.value};
    }

    @Override
    public double tolerance() {
        return 1e-3;
    }
}
