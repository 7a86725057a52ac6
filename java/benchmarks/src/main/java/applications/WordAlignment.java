package applications;

import java.util.Arrays;
import java.util.stream.IntStream;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.annotations.Reduce;
import uk.ac.manchester.tornado.api.enums.DataTransferMode;
import uk.ac.manchester.tornado.api.math.TornadoMath;

/** Learns a translation lexicon from sentence pairs (IBM model 1 with a pull to the diagonal), and scores each pair. */
final class WordAlignment implements Problem {
    private static final int ROUNDS = 4;

    private record Pair(int[] source, int[] target) {
        float prior(int i, int j) {
            return 1 / (1 + 4 * Math.abs((i + 0.5f) / source.length - (j + 0.5f) / target.length));
        }
    }

    private final int words;
    private final Pair[] corpus;
    private final float[] lexicon, counts, scores;

    WordAlignment(boolean large) {
        words = large ? 2048 : 128;
        corpus = new Pair[large ? 60_000 : 300];
        for (int p = 0; p < corpus.length; p++) {
            int[] source = new int[6 + Hash.below(1, p, 25)], target = new int[source.length - 2 + Hash.below(2, p, 5)];
            for (int i = 0; i < source.length; i++)
                source[i] = Hash.below(3, 32 * p + i, 1 + Hash.below(4, 32 * p + i, words));
            for (int j = 0; j < target.length; j++) {
                int origin = Math.min(source.length - 1, j + Hash.below(5, 32 * p + j, 3));
                target[j] = (7 * source[origin] + Hash.below(6, 32 * p + j, 2)) % words;
            }
            corpus[p] = new Pair(source, target);
        }
        lexicon = new float[words * words];
        counts = new float[words * words];
        scores = new float[corpus.length];
    }

    private float link(Pair pair, int i, int j) {
        return pair.prior(i, j) * lexicon[pair.source()[i] * words + pair.target()[j]];
    }

    private float likelihood(Pair pair, int j) {
        float sum = 0;
        for (int i = 0; i < pair.source().length; i++) sum += link(pair, i, j);
        return sum;
    }

    private void expect(@Reduce float[] expected) {
        for (@Parallel int p = 0; p < corpus.length; p++) {
            Pair pair = corpus[p];
            for (int j = 0; j < pair.target().length; j++) {
                float total = likelihood(pair, j);
                for (int i = 0; i < pair.source().length; i++) {
                    expected[pair.source()[i] * words + pair.target()[j]] += link(pair, i, j) / total;
                }
            }
        }
    }

    private void maximise() {
        for (@Parallel int s = 0; s < words; s++) {
            float total = 0;
            for (int t = 0; t < words; t++) total += counts[s * words + t];
            for (int t = 0; t < words; t++)
                lexicon[s * words + t] = (counts[s * words + t] + 1e-3f) / (total + 1e-3f * words);
        }
    }

    private void train() {
        Arrays.fill(lexicon, 1f / words);
        for (int round = 0; round < ROUNDS; round++) {
            Arrays.fill(counts, 0);
            expect(counts);
            maximise();
        }
        IntStream.range(0, corpus.length).parallel().forEach(p -> {
            Pair pair = corpus[p];
            float sum = 0;
            for (int j = 0; j < pair.target().length; j++)
                sum += TornadoMath.log(likelihood(pair, j) / pair.source().length);
            scores[p] = sum / pair.target().length;
        });
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.transferToDevice(DataTransferMode.FIRST_EXECUTION, (Object) corpus)
                .task("train", () -> train())
                .transferToHost(DataTransferMode.UNDER_DEMAND, scores, lexicon);
    }

    @Override
    public void onJvm() {
        train();
    }

    @Override
    public Object[] results() {
        return new Object[] {scores, lexicon};
    }

    @Override
    public double tolerance() {
        return 1e-3;
    }
}
