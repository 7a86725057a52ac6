package applications;

import dev.updraft.algorithms.LinearAlgebra;
import java.util.List;
import java.util.stream.IntStream;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.enums.DataTransferMode;

/** A depthwise separable network that spots keywords in spectrograms: a stem, four residual blocks, pooling and a softmax. */
final class KeywordSpotter implements Problem {
    private static final int FRAMES = 48, BANDS = 10, PIXELS = FRAMES * BANDS, CHANNELS = 64, WORDS = 12;
    private final int clips;
    private final float[] features, stem, head, state, filtered, mixed, pooled, probabilities;
    private final List<Block> blocks;

    private record Block(float[] depthwise, float[] pointwise, float[] bias) {}

    KeywordSpotter(boolean large) {
        clips = large ? 256 : 2;
        features = random(1, clips * PIXELS, 4);
        stem = random(2, 9 * CHANNELS, 1);
        head = random(3, CHANNELS * WORDS, 1);
        blocks = IntStream.range(0, 4)
                .mapToObj(b -> new Block(
                        random(10 + b, 9 * CHANNELS, 1),
                        random(20 + b, CHANNELS * CHANNELS, 0.25f),
                        random(30 + b, CHANNELS, 0.25f)))
                .toList();
        state = new float[clips * PIXELS * CHANNELS];
        filtered = new float[state.length];
        mixed = new float[state.length];
        pooled = new float[clips * CHANNELS];
        probabilities = new float[clips * WORDS];
    }

    private static float[] random(int seed, int length, float scale) {
        float[] values = new float[length];
        for (int i = 0; i < length; i++) values[i] = (Hash.unit(seed, i) - 0.5f) * scale;
        return values;
    }

    /** A 3 by 3 filter for each channel, and a rectifier. The input has one channel or all of them. */
    private void convolve(float[] in, int depth, float[] weights, float[] out) {
        for (@Parallel int p = 0; p < clips * PIXELS; p++) {
            for (@Parallel int c = 0; c < CHANNELS; c++) {
                int frame = p / BANDS % FRAMES, band = p % BANDS;
                float sum = 0;
                for (int dy = -1; dy <= 1; dy++) {
                    for (int dx = -1; dx <= 1; dx++) {
                        if (frame + dy < 0 || frame + dy >= FRAMES || band + dx < 0 || band + dx >= BANDS) continue;
                        sum += weights[(3 * dy + dx + 4) * CHANNELS + c]
                                * in[(p + dy * BANDS + dx) * depth + c % depth];
                    }
                }
                out[p * CHANNELS + c] = Math.max(sum, 0);
            }
        }
    }

    private void classify() {
        convolve(features, 1, stem, state);
        for (Block block : blocks) {
            convolve(state, CHANNELS, block.depthwise, filtered);
            LinearAlgebra.multiply(filtered, block.pointwise, mixed, clips * PIXELS, CHANNELS, CHANNELS);
            for (@Parallel int i = 0; i < state.length; i++) {
                state[i] = Math.max(state[i] + mixed[i] + block.bias[i % CHANNELS], 0);
            }
        }
        for (@Parallel int clip = 0; clip < clips; clip++) {
            for (@Parallel int c = 0; c < CHANNELS; c++) {
                float sum = 0;
                for (int p = 0; p < PIXELS; p++) sum += state[(clip * PIXELS + p) * CHANNELS + c];
                pooled[clip * CHANNELS + c] = sum / PIXELS;
            }
        }
        for (@Parallel int clip = 0; clip < clips; clip++) {
            float[] logits = new float[WORDS];
            float most = Float.NEGATIVE_INFINITY, total = 0;
            for (int w = 0; w < WORDS; w++) {
                for (int c = 0; c < CHANNELS; c++) logits[w] += pooled[clip * CHANNELS + c] * head[c * WORDS + w];
                most = Math.max(most, logits[w]);
            }
            for (float logit : logits) total += (float) Math.exp(logit - most);
            for (int w = 0; w < WORDS; w++)
                probabilities[clip * WORDS + w] = (float) Math.exp(logits[w] - most) / total;
        }
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.transferToDevice(DataTransferMode.FIRST_EXECUTION, features, stem, blocks, head)
                .task("classify", () -> classify())
                .transferToHost(DataTransferMode.UNDER_DEMAND, probabilities);
    }

    @Override
    public void onJvm() {
        classify();
    }

    @Override
    public Object[] results() {
        return new Object[] {probabilities};
    }

    @Override
    public double tolerance() {
        return 1e-5;
    }
}
