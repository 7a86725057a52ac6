package programs.data;

import programs.Job;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.TornadoExecutionPlan;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.exceptions.TornadoExecutionPlanException;

/** Exact top-10 inner-product search over 1M vectors of 128 floats, with or without a matrix of all scores. */
final class Knn {
    static float dot(float[] queries, int q, float[] vectors, int doc, int dim) {
        float sum = 0;
        for (int d = 0; d < dim; d++) {
            sum += queries[q * dim + d] * vectors[doc * dim + d];
        }
        return sum;
    }

    static void score(float[] queries, float[] vectors, int dim, float[] scores) {
        int docs = vectors.length / dim;
        for (@Parallel int q = 0; q < queries.length / dim; q++) {
            for (@Parallel int doc = 0; doc < docs; doc++) {
                scores[q * docs + doc] = dot(queries, q, vectors, doc, dim);
            }
        }
    }

    static void scoreAndCollect(float[] queries, float[] vectors, int dim, TopK.Hits partial) {
        int segments = vectors.length / dim / TopK.SEGMENT;
        for (@Parallel int q = 0; q < queries.length / dim; q++) {
            for (@Parallel int s = 0; s < segments; s++) {
                var top = new TopK();
                for (int doc = s * TopK.SEGMENT; doc < (s + 1) * TopK.SEGMENT; doc++) {
                    top.offer(dot(queries, q, vectors, doc, dim), doc);
                }
                top.writeTo(partial, q * segments + s);
            }
        }
    }

    /** A batch, in a process whose first request was a single query. */
    static Job afterOneQuery(boolean large) {
        try (var plan = new TornadoExecutionPlan(job(large, 1, false).graph().snapshot())) {
            plan.execute();
        } catch (TornadoExecutionPlanException e) {
            throw new IllegalStateException(e);
        }
        return job(large, large ? 256 : 16, false);
    }

    static Job job(boolean large, int batch, boolean fused) {
        int docs = large ? 1 << 20 : 1 << 13, dim = 128;
        float[] vectors = Gen.floats(1, docs * dim, 1), queries = Gen.floats(2, batch * dim, 1);
        TopK.Hits partial = new TopK.Hits(batch * docs / TopK.SEGMENT), best = new TopK.Hits(batch);
        var graph = new TaskGraph("knn");
        if (fused) {
            graph.task("search", () -> scoreAndCollect(queries, vectors, dim, partial));
        } else {
            float[] scores = new float[batch * docs];
            graph.task("score", () -> score(queries, vectors, dim, scores))
                    .task("collect", () -> TopK.collect(scores, batch, docs, partial));
        }
        graph.task("merge", () -> TopK.merge(partial, batch, best));
        return new Job(
                graph,
                () -> {
                    Gen.digest(Gen.sumOfMagnitudes(best.scores()));
                    return Gen.all(batch, q -> {
                        if (large && q % 51 != 0) {
                            return true;
                        }
                        var top = new TopK();
                        for (int doc = 0; doc < docs; doc++) {
                            top.offer(dot(queries, q, vectors, doc, dim), doc);
                        }
                        // The tolerance lets a run with FMA pass too.
                        return top.matches(best, q)
                                || Boolean.getBoolean("tornado.enable.fma")
                                        && Gen.close(best.scores(), q * TopK.K, top.scores, 1e-5);
                    });
                },
                best.scores(),
                best.ids());
    }
}
