package applications;

import dev.updraft.algorithms.Sort;
import java.util.Arrays;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;

/** Ranks documents for a batch of queries by BM25 over an inverted index, and keeps the best ten of each. */
final class TextSearch implements Problem {
    private static final int TERMS = 8;
    private static final int HITS = 10;
    private static final float K1 = 1.2f;
    private static final float B = 0.75f;

    private final int documents;
    private final int[] offsets;
    private final int[] postings;
    private final int[] frequencies;
    private final int[][] queries;
    private final int[] lengths;
    private final float[] norms;
    private final float[] scores;
    private final float[] bestScores;
    private final int[] bestDocuments;

    TextSearch(boolean large) {
        documents = large ? 250_000 : 4000;
        int vocabularyBits = large ? 14 : 8;
        int vocabulary = 1 << vocabularyBits;
        offsets = new int[vocabulary + 1];
        for (int term = 0; term < vocabulary; term++) {
            offsets[term + 1] = offsets[term] + documents / gap(term);
        }
        postings = new int[offsets[vocabulary]];
        frequencies = new int[postings.length];
        for (int term = 0; term < vocabulary; term++) {
            for (int p = offsets[term]; p < offsets[term + 1]; p++) {
                postings[p] = (p - offsets[term]) * gap(term) + Hash.below(1, p, gap(term));
                frequencies[p] = 1 + Hash.below(2, p, 5);
            }
        }
        queries = new int[large ? 256 : 16][TERMS];
        for (int q = 0; q < queries.length; q++) {
            for (int k = 0; k < TERMS; k++) {
                int i = q * TERMS + k;
                queries[q][k] = Hash.below(3, i, vocabulary) >> Hash.below(4, i, vocabularyBits);
            }
        }
        lengths = new int[documents];
        norms = new float[documents];
        scores = new float[queries.length * documents];
        bestScores = new float[queries.length * HITS];
        bestDocuments = new int[queries.length * HITS];
    }

    private static int gap(int term) {
        return 2 + term / 4;
    }

    private void measure() {
        Arrays.fill(lengths, 0);
        for (@Parallel int p = 0; p < postings.length; p++) {
            lengths[postings[p]] += frequencies[p];
        }
        float average = (float) Arrays.stream(lengths).average().orElse(1);
        for (@Parallel int d = 0; d < documents; d++) {
            norms[d] = K1 * (1 - B + B * (float) lengths[d] / average);
        }
    }

    private void search() {
        Arrays.fill(scores, 0);
        for (@Parallel int q = 0; q < queries.length; q++) {
            for (int term : queries[q]) {
                int holders = offsets[term + 1] - offsets[term];
                float rarity = (float) Math.log(1 + (documents - holders + 0.5) / (holders + 0.5));
                for (@Parallel int p = offsets[term]; p < offsets[term + 1]; p++) {
                    int d = postings[p];
                    float frequency = (float) frequencies[p];
                    scores[q * documents + d] += rarity * frequency * (K1 + 1) / (frequency + norms[d]);
                }
            }
        }
        Sort.top(scores, documents, HITS, bestScores, bestDocuments);
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.task("measure", () -> measure()).task("search", () -> search());
    }

    @Override
    public void onJvm() {
        measure();
        search();
    }

    @Override
    public Object[] results() {
        return new Object[] {bestScores, bestDocuments};
    }

    @Override
    public double tolerance() {
        return 1e-5;
    }
}
