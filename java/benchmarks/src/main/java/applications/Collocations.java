package applications;

import dev.updraft.algorithms.Sort;
import java.util.Arrays;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.enums.DataTransferMode;

/** Finds a text's strongest two-word phrases: splits it into words, hashes them, counts words and pairs, and scores the pairs. */
final class Collocations implements Problem {
    private static final int BITS = 15, BEST = 100, LEAST = 5;
    private final byte[] text;
    private final int[] words, pairs, frequency = new int[1 << BITS], where = new int[BEST];
    private final double[] scores, best = new double[BEST];

    Collocations(boolean large) {
        int count = large ? 4_000_000 : 20_000, length = 0;
        byte[] buffer = new byte[8 * count];
        for (int i = 0; i < count; i++) {
            int word = Hash.below(1, i, 1 << 14) >> Hash.below(2, i, 14);
            for (int j = 0; j < 2 + word % 6; j++) {
                buffer[length++] = (byte) ((j == 0 && i % 12 == 0 ? 'A' : 'a') + Hash.below(3, word * 8 + j, 26));
            }
            buffer[length++] = (byte) (i % 12 == 11 ? '.' : ' ');
        }
        text = Arrays.copyOf(buffer, length);
        words = new int[text.length / 3];
        pairs = new int[words.length];
        scores = new double[words.length];
    }

    private boolean isLetter(int i) {
        return i >= 0 && i < text.length && (text[i] | 32) >= 'a' && (text[i] | 32) <= 'z';
    }

    private int wordAt(int start) {
        int hash = 0x811c9dc5;
        for (int i = start; isLetter(i); i++) hash = (hash ^ (text[i] | 32)) * 0x01000193;
        return hash >>> (32 - BITS);
    }

    private void mine() {
        int count = 0;
        for (int i = 0; i < text.length; i++) {
            if (isLetter(i) && !isLetter(i - 1)) words[count++] = wordAt(i);
        }
        Arrays.fill(frequency, 0);
        for (@Parallel int i = 0; i < count; i++) frequency[words[i]]++;
        int total = count - 1;
        for (@Parallel int i = 0; i < total; i++) pairs[i] = words[i] << BITS | words[i + 1];
        Arrays.sort(pairs, 0, total);
        Arrays.fill(scores, 0);
        for (@Parallel int i = 0; i < total; i++) {
            if (i > 0 && pairs[i] == pairs[i - 1]) continue;
            int low = i, high = total;
            while (high - low > 1) {
                int middle = (low + high) >>> 1;
                if (pairs[middle] == pairs[i]) low = middle;
                else high = middle;
            }
            int seen = high - i;
            double expected = (double) frequency[pairs[i] >> BITS] * frequency[pairs[i] & (1 << BITS) - 1] / count;
            if (seen >= LEAST) scores[i] = seen * Math.log(seen / expected);
        }
        Sort.top(scores, scores.length, BEST, best, where);
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.transferToDevice(DataTransferMode.FIRST_EXECUTION, text)
                .task("mine", () -> mine())
                .transferToHost(DataTransferMode.UNDER_DEMAND, best);
    }

    @Override
    public void onJvm() {
        mine();
    }

    @Override
    public Object[] results() {
        return new Object[] {best};
    }

    @Override
    public double tolerance() {
        return 1e-9;
    }
}
