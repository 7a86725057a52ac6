package applications;

import java.util.Arrays;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;

/** Tags sentences with a linear-chain conditional random field: sparse features, Viterbi, and backtracking. */
final class CrfTagger implements Problem {
    private static final int TAGS = 32, FEATURES = 8, LONGEST = 64;
    private final int[] sentenceStart, features, tags;
    private final float[] weights, emission, score;
    private final float[][] transition = new float[TAGS][TAGS];

    CrfTagger(boolean large) {
        int sentences = large ? 60_000 : 30, vocabulary = large ? 100_000 : 1000;
        sentenceStart = new int[sentences + 1];
        for (int s = 0; s < sentences; s++) sentenceStart[s + 1] = sentenceStart[s] + 5 + Hash.below(1, s, LONGEST - 4);
        int tokens = sentenceStart[sentences];
        features = new int[tokens * FEATURES];
        Arrays.setAll(features, i -> Hash.below(2, i, vocabulary));
        weights = new float[vocabulary * TAGS];
        for (int i = 0; i < weights.length; i++) weights[i] = Hash.unit(3, i) - 0.5f;
        for (int i = 0; i < TAGS * TAGS; i++) transition[i / TAGS][i % TAGS] = 2 * Hash.unit(4, i) - 1;
        emission = new float[tokens * TAGS];
        tags = new int[tokens];
        score = new float[sentences];
    }

    static void emit(int[] features, float[] weights, float[] emission) {
        for (@Parallel int token = 0; token < features.length / FEATURES; token++) {
            for (@Parallel int tag = 0; tag < TAGS; tag++) {
                float sum = 0;
                for (int f = 0; f < FEATURES; f++) sum += weights[features[token * FEATURES + f] * TAGS + tag];
                emission[token * TAGS + tag] = sum;
            }
        }
    }

    static void decode(int[] sentenceStart, float[] emission, float[][] transition, int[] tags, float[] score) {
        for (@Parallel int s = 0; s < score.length; s++) {
            int first = sentenceStart[s], length = sentenceStart[s + 1] - first;
            float[] best = new float[TAGS], next = new float[TAGS];
            byte[][] back = new byte[LONGEST][TAGS];
            for (int tag = 0; tag < TAGS; tag++) best[tag] = emission[first * TAGS + tag];
            for (int t = 1; t < length; t++) {
                for (int tag = 0; tag < TAGS; tag++) {
                    float top = Float.NEGATIVE_INFINITY;
                    int from = 0;
                    for (int before = 0; before < TAGS; before++) {
                        float candidate = best[before] + transition[before][tag];
                        if (candidate > top) {
                            top = candidate;
                            from = before;
                        }
                    }
                    next[tag] = top + emission[(first + t) * TAGS + tag];
                    back[t][tag] = (byte) from;
                }
                System.arraycopy(next, 0, best, 0, TAGS);
            }
            int tag = 0;
            for (int other = 1; other < TAGS; other++) {
                if (best[other] > best[tag]) tag = other;
            }
            score[s] = best[tag];
            for (int t = length - 1; t >= 0; t--) {
                tags[first + t] = tag;
                tag = back[t][tag];
            }
        }
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.task("emit", CrfTagger::emit, features, weights, emission)
                .task("decode", CrfTagger::decode, sentenceStart, emission, transition, tags, score);
    }

    @Override
    public void onJvm() {
        emit(features, weights, emission);
        decode(sentenceStart, emission, transition, tags, score);
    }

    @Override
    public Object[] results() {
        return new Object[] {tags, score};
    }

    @Override
    public double tolerance() {
        return 0;
    }
}
