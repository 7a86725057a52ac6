package workloads;

import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.math.TornadoMath;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;
import yardstick.Check;
import yardstick.Inputs;
import yardstick.Size;
import yardstick.Tolerance;

/** The scaled scores of multi-head attention, with the heads of each token stored together. */
public final class Attention extends Bounded {

    private final int heads;
    private final int tokens;
    private final int depth;
    private final FloatArray queries;
    private final FloatArray keys;
    private final FloatArray scores;

    Attention(Size size) {
        heads = size.pick(4, 7, 16);
        tokens = size.pick(128, 613, 1024);
        depth = size.pick(32, 72, 128);
        queries = input(new FloatArray(tokens * heads * depth));
        keys = input(new FloatArray(tokens * heads * depth));
        scores = output(new FloatArray(heads * tokens * tokens));
    }

    public static void score(FloatArray queries, FloatArray keys, FloatArray scores, int heads, int tokens, int depth) {
        float scale = 1 / TornadoMath.sqrt((float) depth);
        for (@Parallel int h = 0; h < heads; h++) {
            for (@Parallel int q = 0; q < tokens; q++) {
                for (@Parallel int k = 0; k < tokens; k++) {
                    int query = (q * heads + h) * depth;
                    int key = (k * heads + h) * depth;
                    float dot = 0;
                    for (int d = 0; d < depth; d++) {
                        dot += queries.get(query + d) * keys.get(key + d);
                    }
                    scores.set((h * tokens + q) * tokens + k, dot * scale);
                }
            }
        }
    }

    @Override
    protected void fill(Inputs random) {
        random.uniform(queries, -1, 1);
        random.uniform(keys, -1, 1);
    }

    @Override
    protected void addTasks(TaskGraph graph) {
        graph.task("score", Attention::score, queries, keys, scores, heads, tokens, depth);
    }

    @Override
    Cost cost() {
        return new Cost(4.0 * scores.getSize() + 8.0 * keys.getSize(), 2.0 * depth * scores.getSize(), Unit.FLOAT);
    }

    @Override
    protected void check(Check check) {
        check.matrix(scores::get, heads * tokens, tokens, Tolerance.absolute(1e-5), (row, k) -> {
            int h = row / tokens;
            double sum = 0;
            for (int d = 0; d < depth; d++) {
                sum += (double) queries.get((row % tokens * heads + h) * depth + d)
                        * keys.get((k * heads + h) * depth + d);
            }
            return sum / Math.sqrt(depth);
        });
    }
}
