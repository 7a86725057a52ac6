package programs.data;

import java.util.Arrays;
import uk.ac.manchester.tornado.api.annotations.Parallel;

/** The ten best hits so far, best first. As in Lucene, each segment has a collector, and their hits are then merged. */
final class TopK {
    static final int K = 10, SEGMENT = 1024;

    record Hits(float[] scores, int[] ids) {
        Hits(int lists) {
            this(new float[lists * K], new int[lists * K]);
        }
    }

    final float[] scores = new float[K];
    final int[] ids = new int[K];

    TopK() {
        Arrays.fill(scores, Float.NEGATIVE_INFINITY);
    }

    void offer(float score, int id) {
        if (score <= scores[K - 1]) {
            return;
        }
        int place = K - 1;
        for (; place > 0 && scores[place - 1] < score; place--) {
            scores[place] = scores[place - 1];
            ids[place] = ids[place - 1];
        }
        scores[place] = score;
        ids[place] = id;
    }

    void writeTo(Hits hits, int list) {
        System.arraycopy(scores, 0, hits.scores, list * K, K);
        System.arraycopy(ids, 0, hits.ids, list * K, K);
    }

    boolean matches(Hits hits, int list) {
        return Arrays.equals(scores, 0, K, hits.scores, list * K, list * K + K)
                && Arrays.equals(ids, 0, K, hits.ids, list * K, list * K + K);
    }

    static void collect(float[] scores, int queries, int docs, Hits partial) {
        int segments = docs / SEGMENT;
        for (@Parallel int q = 0; q < queries; q++) {
            for (@Parallel int s = 0; s < segments; s++) {
                var top = new TopK();
                for (int doc = s * SEGMENT; doc < (s + 1) * SEGMENT; doc++) {
                    top.offer(scores[q * docs + doc], doc);
                }
                top.writeTo(partial, q * segments + s);
            }
        }
    }

    static void merge(Hits partial, int queries, Hits best) {
        int candidates = partial.ids.length / queries;
        for (@Parallel int q = 0; q < queries; q++) {
            var top = new TopK();
            for (int c = q * candidates; c < (q + 1) * candidates; c++) {
                top.offer(partial.scores[c], partial.ids[c]);
            }
            top.writeTo(best, q);
        }
    }
}
