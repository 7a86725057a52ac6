package programs.data;

import java.util.Arrays;
import java.util.function.IntToDoubleFunction;
import programs.Job;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.math.TornadoMath;
import uk.ac.manchester.tornado.api.types.HalfFloat;
import uk.ac.manchester.tornado.api.types.arrays.HalfFloatArray;

/** Causal attention of 16 heads over 4,096 tokens, a row of scores at a time, on floats or on halves. */
final class Attention {
    static final int HEAD = 64;
    static final float SCALE = 0.125f;

    interface Reader {
        float get(int index);
    }

    interface Writer {
        void set(int index, float value);
    }

    static void attend(int heads, int tokens, Reader q, Reader k, Reader v, Writer out) {
        for (@Parallel int h = 0; h < heads; h++) {
            for (@Parallel int i = 0; i < tokens; i++) {
                float[] scores = new float[tokens];
                float max = Float.NEGATIVE_INFINITY, sum = 0;
                for (int j = 0; j <= i; j++) {
                    float dot = 0;
                    for (int d = 0; d < HEAD; d++) {
                        dot += q.get((h * tokens + i) * HEAD + d) * k.get((h * tokens + j) * HEAD + d);
                    }
                    scores[j] = dot * SCALE;
                    max = Math.max(max, scores[j]);
                }
                for (int j = 0; j <= i; j++) {
                    scores[j] = TornadoMath.exp(scores[j] - max);
                    sum += scores[j];
                }
                for (int d = 0; d < HEAD; d++) {
                    float mixed = 0;
                    for (int j = 0; j <= i; j++) {
                        mixed += scores[j] * v.get((h * tokens + j) * HEAD + d);
                    }
                    out.set((h * tokens + i) * HEAD + d, mixed / sum);
                }
            }
        }
    }

    static Job floats(boolean large) {
        int heads = large ? 16 : 2, tokens = large ? 4096 : 128, size = heads * tokens * HEAD;
        float[] q = Gen.floats(1, size, 2), k = Gen.floats(2, size, 2), v = Gen.floats(3, size, 1);
        float[] out = new float[size];
        return new Job(
                new TaskGraph("attention")
                        .task(
                                "attend",
                                () -> attend(heads, tokens, i -> q[i], i -> k[i], i -> v[i], (i, x) -> out[i] = x)),
                () -> isRight(heads, tokens, i -> q[i], i -> k[i], i -> v[i], i -> out[i], 1e-5),
                out);
    }

    static Job halves(boolean large) {
        int heads = large ? 16 : 2, tokens = large ? 4096 : 128, size = heads * tokens * HEAD;
        HalfFloatArray q = halves(1, size, 2), k = halves(2, size, 2), v = halves(3, size, 1);
        HalfFloatArray out = new HalfFloatArray(size);
        Reader queries = i -> q.get(i).getFloat32(), keys = i -> k.get(i).getFloat32();
        Reader values = i -> v.get(i).getFloat32();
        return new Job(
                new TaskGraph("attention")
                        .task(
                                "attend",
                                () -> attend(
                                        heads, tokens, queries, keys, values, (i, x) -> out.set(i, new HalfFloat(x)))),
                () -> isRight(
                        heads, tokens, queries, keys, values, i -> out.get(i).getFloat32(), 1e-3),
                out);
    }

    private static HalfFloatArray halves(int seed, int size, float scale) {
        HalfFloatArray array = new HalfFloatArray(size);
        Gen.each(size, i -> array.set(i, new HalfFloat(Gen.signed(seed, i) * scale)));
        return array;
    }

    /** Recomputes 256 rows in doubles. */
    private static boolean isRight(
            int heads, int tokens, Reader q, Reader k, Reader v, IntToDoubleFunction out, double tolerance) {
        Gen.digest(Arrays.stream(Gen.doubles(heads * tokens * HEAD, out))
                .map(Math::abs)
                .sum());
        return Gen.all(256, sample -> {
            int row = sample == 0 ? 0 : heads * tokens - 1 - Gen.below(4, sample, heads * tokens);
            double[] mixed = new double[HEAD];
            double sum = 0;
            for (int other = row - row % tokens; other <= row; other++) {
                double dot = 0;
                for (int d = 0; d < HEAD; d++) {
                    dot += (double) q.get(row * HEAD + d) * k.get(other * HEAD + d);
                }
                double weight = Math.exp(dot * SCALE);
                sum += weight;
                for (int d = 0; d < HEAD; d++) {
                    mixed[d] += weight * v.get(other * HEAD + d);
                }
            }
            for (int d = 0; d < HEAD; d++) {
                if (!Gen.close(out.applyAsDouble(row * HEAD + d), mixed[d] / sum, tolerance)) {
                    return false;
                }
            }
            return true;
        });
    }
}
