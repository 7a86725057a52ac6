package dev.updraft.libraries;

import dev.updraft.Scratch;
import dev.updraft.engine.Routine;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.math.TornadoMath;
import uk.ac.manchester.tornado.api.types.HalfFloat;
import uk.ac.manchester.tornado.api.types.arrays.HalfFloatArray;

/**
 * Scaled dot-product attention, {@code softmax(scale Q K') V}, for each of some heads. Sums are floats, and the weights
 * are rounded to halves, as in FlashAttention.
 *
 * @param heads their number, over the whole batch
 * @param queries the rows of each Q and of each result
 * @param keys the rows of each K and V
 * @param depth the length of all rows
 * @param scale the scores' factor
 * @param isCausal whether query i sees only the keys up to i
 */
public record Attention(int heads, int queries, int keys, int depth, float scale, boolean isCausal) {
    /** The heads take turns, so that their scores need no more room than this unless one head's do. */
    private static final int MOST_SCORES = 1 << 26;

    /** Throws if a size is not positive, or too large. */
    public Attention {
        Sizes.requireAtLeast("The least size", Math.min(Math.min(heads, depth), Math.min(queries, keys)), 1);
        if ((long) queries * keys > Integer.MAX_VALUE) {
            throw new IllegalArgumentException(
                    queries + " queries of " + keys + " keys have over 2^31 scores. Split the queries.");
        }
    }

    /** Checks the arguments of {@link #run}, and describes it. */
    public Routine routine(HalfFloatArray q, HalfFloatArray k, HalfFloatArray v, HalfFloatArray output) {
        Sizes.requireRoom("q", q, heads, queries, depth);
        Sizes.requireRoom("k", k, heads, keys, depth);
        Sizes.requireRoom("v", v, heads, keys, depth);
        Sizes.requireRoom("o", output, heads, queries, depth);
        Sizes.requireApart(output, q, k, v);
        return Routine.of("attention", q, k, v, output).with("tensor-cores", true);
    }

    /** Computes it. */
    public void run(HalfFloatArray q, HalfFloatArray k, HalfFloatArray v, HalfFloatArray output) {
        int atOnce = Math.min(heads, Math.max(MOST_SCORES / (queries * keys), 1));
        float[] scores = Scratch.floats(atOnce * queries * keys);
        short[] weights = Scratch.shorts(atOnce * queries * keys);
        float[] totals = Scratch.floats(atOnce * queries);
        for (int turn = 0; turn < Math.ceilDiv(heads, atOnce); turn++) {
            // The last turn may repeat some heads, which keeps all turns the same size.
            int first = Math.min(turn * atOnce, heads - atOnce);
            score(q, k, first, atOnce, scores);
            weigh(scores, atOnce, weights, totals);
            mix(weights, totals, v, first, atOnce, output);
        }
    }

    private void score(HalfFloatArray q, HalfFloatArray k, int first, int count, float[] scores) {
        for (@Parallel int head = 0; head < count; head++) {
            for (@Parallel int i = 0; i < queries; i++) {
                for (@Parallel int j = 0; j < keys; j++) {
                    float sum = 0;
                    for (int p = 0; p < depth; p++) {
                        float query = q.get(((first + head) * queries + i) * depth + p)
                                .getFloat32();
                        sum = Math.fma(
                                query,
                                k.get(((first + head) * keys + j) * depth + p).getFloat32(),
                                sum);
                    }
                    scores[(head * queries + i) * keys + j] = isCausal && j > i ? Float.NEGATIVE_INFINITY : scale * sum;
                }
            }
        }
    }

    private void weigh(float[] scores, int count, short[] weights, float[] totals) {
        for (@Parallel int row = 0; row < count * queries; row++) {
            float greatest = Float.NEGATIVE_INFINITY;
            for (int j = 0; j < keys; j++) {
                greatest = Math.max(greatest, scores[row * keys + j]);
            }
            float total = 0;
            for (int j = 0; j < keys; j++) {
                float weight = TornadoMath.exp(scores[row * keys + j] - greatest);
                weights[row * keys + j] = Float.floatToFloat16(weight);
                total += weight;
            }
            totals[row] = total;
        }
    }

    private void mix(short[] weights, float[] totals, HalfFloatArray v, int first, int count, HalfFloatArray output) {
        for (@Parallel int head = 0; head < count; head++) {
            for (@Parallel int i = 0; i < queries; i++) {
                for (@Parallel int p = 0; p < depth; p++) {
                    float sum = 0;
                    for (int j = 0; j < keys; j++) {
                        float weight = Float.float16ToFloat(weights[(head * queries + i) * keys + j]);
                        sum = Math.fma(
                                weight,
                                v.get(((first + head) * keys + j) * depth + p).getFloat32(),
                                sum);
                    }
                    output.set(
                            ((first + head) * queries + i) * depth + p,
                            new HalfFloat(sum / totals[head * queries + i]));
                }
            }
        }
    }
}
