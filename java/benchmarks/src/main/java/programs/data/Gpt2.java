package programs.data;

import java.util.Arrays;
import programs.Job;
import programs.data.Nn.Activation;
import programs.data.Nn.LayerNorm;
import programs.data.Nn.Linear;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;

/** One greedy decoding step of GPT-2 small in FP32, at position 511 of a cache of 1024. */
final class Gpt2 {
    static final int HEAD = 64;

    record Block(
            LayerNorm attentionNorm,
            Linear qkv,
            Linear projection,
            LayerNorm mlpNorm,
            Linear up,
            Linear down,
            float[] keys,
            float[] values) {
        Block(int seed, int width, int context) {
            this(
                    LayerNorm.random(seed, width),
                    Linear.random(seed + 2, width, 3 * width),
                    Linear.random(seed + 4, width, width),
                    LayerNorm.random(seed + 6, width),
                    Linear.random(seed + 8, width, 4 * width),
                    Linear.random(seed + 10, 4 * width, width),
                    Gen.floats(seed + 12, context * width, 1),
                    Gen.floats(seed + 13, context * width, 1));
        }
    }

    record Model(Linear embedding, float[] positions, Block[] blocks, LayerNorm finalNorm, int width, int context) {}

    static final class Session {
        final float[] x, normed, qkv, weights, attended, delta, hidden, logits;
        final int[] next = new int[1];
        int token = 42, position;

        Session(Model model) {
            x = new float[model.width];
            normed = x.clone();
            attended = x.clone();
            delta = x.clone();
            qkv = new float[3 * model.width];
            hidden = new float[4 * model.width];
            weights = new float[model.width / HEAD * model.context];
            logits = new float[model.embedding.outputs()];
            position = model.context / 2 - 1;
        }
    }

    static void attend(Block block, Session s, int width, int context) {
        for (@Parallel int i = 0; i < width; i++) {
            block.keys[s.position * width + i] = s.qkv[width + i];
            block.values[s.position * width + i] = s.qkv[2 * width + i];
        }
        for (@Parallel int h = 0; h < width / HEAD; h++) {
            for (@Parallel int t = 0; t <= s.position; t++) {
                float sum = 0;
                for (int d = 0; d < HEAD; d++) {
                    sum += s.qkv[h * HEAD + d] * block.keys[t * width + h * HEAD + d];
                }
                s.weights[h * context + t] = sum * 0.125f;
            }
        }
        Nn.softmax(s.weights, context, s.position + 1);
        for (@Parallel int h = 0; h < width / HEAD; h++) {
            for (@Parallel int d = 0; d < HEAD; d++) {
                float sum = 0;
                for (int t = 0; t <= s.position; t++) {
                    sum += s.weights[h * context + t] * block.values[t * width + h * HEAD + d];
                }
                s.attended[h * HEAD + d] = sum;
            }
        }
    }

    static void embed(Model model, Session s) {
        for (@Parallel int i = 0; i < model.width; i++) {
            s.x[i] =
                    model.embedding.weight()[s.token * model.width + i] + model.positions[s.position * model.width + i];
        }
    }

    static void transform(Block block, Session s, int width, int context) {
        block.attentionNorm.apply(s.x, s.normed);
        block.qkv.apply(s.normed, s.qkv, Activation.NONE);
        attend(block, s, width, context);
        block.projection.apply(s.attended, s.delta, Activation.NONE);
        Nn.add(s.x, s.delta);
        block.mlpNorm.apply(s.x, s.normed);
        block.up.apply(s.normed, s.hidden, Activation.GELU);
        block.down.apply(s.hidden, s.delta, Activation.NONE);
        Nn.add(s.x, s.delta);
    }

    static void decode(Model model, Session s) {
        embed(model, s);
        for (Block block : model.blocks) {
            transform(block, s, model.width, model.context);
        }
        choose(model.finalNorm, model.embedding, s);
    }

    static void choose(LayerNorm finalNorm, Linear embedding, Session s) {
        finalNorm.apply(s.x, s.normed);
        embedding.apply(s.normed, s.logits, Activation.NONE);
        int best = 0;
        for (int i = 1; i < s.logits.length; i++) {
            if (s.logits[i] > s.logits[best]) {
                best = i;
            }
        }
        s.next[0] = best;
    }

    /** {@code byBlock} is the way round the schedule that the loop over blocks gets: one task for each. */
    static Job job(boolean large, boolean byBlock) {
        int width = large ? 768 : 128, context = large ? 1024 : 64, vocabulary = large ? 50257 : 5003;
        Block[] blocks = new Block[large ? 12 : 2];
        Arrays.setAll(blocks, i -> new Block(100 + 20 * i, width, context));
        var model = new Model(
                Linear.random(1, width, vocabulary),
                Gen.floats(3, context * width, 0.1f),
                blocks,
                LayerNorm.random(4, width),
                width,
                context);
        var session = new Session(model);
        var graph = new TaskGraph("gpt2");
        if (byBlock) {
            graph.task("embed", () -> embed(model, session));
            for (int i = 0; i < blocks.length; i++) {
                Block block = blocks[i];
                graph.task("block" + i, () -> transform(block, session, width, context));
            }
            graph.task("choose", () -> choose(model.finalNorm, model.embedding, session));
        } else {
            graph.task("decode", () -> decode(model, session));
        }
        return new Job(
                graph,
                () -> {
                    var expected = new Session(model);
                    decode(model, expected);
                    Gen.digest(session.next[0]);
                    return session.next[0] == expected.next[0] && Gen.close(session.logits, 0, expected.logits, 1e-3);
                },
                session.logits,
                session.next);
    }
}
