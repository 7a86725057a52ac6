package programs.data;

import java.util.Arrays;
import programs.Job;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;

/** Term-at-a-time BM25 over an inverted index of 4M documents: 16 queries of 6 terms, and the top 10 of each. */
final class Bm25 {
    static final float K1 = 1.2f, B = 0.75f, AVERAGE_LENGTH = 270;
    static final int TERMS = 64, QUERY_TERMS = 6;

    record Index(int[] start, int[] docs, byte[] frequencies, float[] idf, int[] lengths) {
        float score(int term, int posting) {
            float frequency = frequencies[posting];
            return idf[term]
                    * frequency
                    * (K1 + 1)
                    / (frequency + K1 * (1 - B + B * lengths[docs[posting]] / AVERAGE_LENGTH));
        }
    }

    static void score(Index index, int[] queries, float[] scores) {
        int docs = index.lengths.length;
        for (@Parallel int i = 0; i < scores.length; i++) {
            scores[i] = 0;
        }
        for (@Parallel int q = 0; q < queries.length / QUERY_TERMS; q++) {
            for (int t = 0; t < QUERY_TERMS; t++) {
                int term = queries[q * QUERY_TERMS + t];
                for (@Parallel int p = index.start[term]; p < index.start[term + 1]; p++) {
                    scores[q * docs + index.docs[p]] += index.score(term, p);
                }
            }
        }
    }

    /** The same with one {@code @Parallel} fewer, so that the postings get the whole device. */
    static void scoreInTurn(Index index, int[] queries, float[] scores) {
        int docs = index.lengths.length;
        for (@Parallel int i = 0; i < scores.length; i++) {
            scores[i] = 0;
        }
        for (int q = 0; q < queries.length / QUERY_TERMS; q++) {
            for (int t = 0; t < QUERY_TERMS; t++) {
                int term = queries[q * QUERY_TERMS + t];
                for (@Parallel int p = index.start[term]; p < index.start[term + 1]; p++) {
                    scores[q * docs + index.docs[p]] += index.score(term, p);
                }
            }
        }
    }

    static Job job(boolean large, boolean inTurn) {
        int docs = large ? 1 << 22 : 1 << 13, batch = 16;
        int[] start = new int[TERMS + 1];
        float[] idf = new float[TERMS];
        for (int t = 0; t < TERMS; t++) {
            start[t + 1] = start[t] + docs / (t + 2);
            idf[t] = (float) Math.log(t + 2);
        }
        int[] postings = new int[start[TERMS]];
        Gen.each(TERMS, t -> {
            for (int p = start[t]; p < start[t + 1]; p++) {
                postings[p] = (p - start[t]) * (t + 2) + Gen.below(1, p, t + 2);
            }
        });
        var index = new Index(
                start,
                postings,
                Gen.bytes(postings.length, p -> 1 + Gen.below(2, p, 8)),
                idf,
                Gen.ints(docs, d -> 20 + Gen.below(3, d, 500)));
        int[] queries = Gen.ints(batch * QUERY_TERMS, i -> i % QUERY_TERMS * 10 + Gen.below(4, i, 10));
        float[] scores = new float[batch * docs];
        TopK.Hits partial = new TopK.Hits(batch * docs / TopK.SEGMENT), best = new TopK.Hits(batch);
        var graph = new TaskGraph("bm25");
        if (inTurn) {
            graph.task("score", () -> scoreInTurn(index, queries, scores));
        } else {
            graph.task("score", () -> score(index, queries, scores));
        }
        graph.task("collect", () -> TopK.collect(scores, batch, docs, partial))
                .task("merge", () -> TopK.merge(partial, batch, best));
        return new Job(
                graph,
                () -> {
                    Gen.digest(Gen.sumOfMagnitudes(best.scores()));
                    return Gen.all(batch, q -> {
                        float[] expected = new float[docs];
                        score(index, Arrays.copyOfRange(queries, q * QUERY_TERMS, (q + 1) * QUERY_TERMS), expected);
                        var top = new TopK();
                        for (int doc = 0; doc < docs; doc++) {
                            top.offer(expected[doc], doc);
                        }
                        return top.matches(best, q);
                    });
                },
                best.scores(),
                best.ids());
    }
}
