package applications;

import java.util.Arrays;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;

/** Finds each document's nearest duplicate: five-byte shingles, MinHash signatures, and all pairs of those. */
final class MinHash implements Problem {
    private static final int SHINGLE = 5, HASHES = 64;
    private final byte[][] documents;
    private final int[] multiplier = new int[HASHES], offset = new int[HASHES], twin, agreement;
    private final int[][] signatures;

    MinHash(boolean large) {
        int n = large ? 8000 : 24;
        documents = new byte[n][];
        for (int d = 0; d < n; d++) {
            int original = Hash.below(1, d, n / 4);
            documents[d] = new byte[1000 + Hash.below(2, original, 2000)];
            for (int i = 0; i < documents[d].length; i++) {
                boolean edited = Hash.below(3, d * 4096L + i, 40) == 0;
                documents[d][i] = (byte) (edited ? ' ' : 'a' + Hash.below(4, original * 4096L + i, 26));
            }
        }
        for (int k = 0; k < HASHES; k++) {
            multiplier[k] = (int) Hash.bits(5, k) | 1;
            offset[k] = (int) Hash.bits(6, k);
        }
        signatures = new int[n][HASHES];
        twin = new int[n];
        agreement = new int[n];
    }

    static int fnv(byte[] text, int from, int length) {
        int hash = 0x811C9DC5;
        for (int i = from; i < from + length; i++) hash = (hash ^ text[i]) * 0x01000193;
        return hash;
    }

    void sign() {
        for (@Parallel int d = 0; d < documents.length; d++) {
            int[] signature = signatures[d];
            Arrays.fill(signature, Integer.MAX_VALUE);
            for (int i = 0; i + SHINGLE <= documents[d].length; i++) {
                int shingle = fnv(documents[d], i, SHINGLE);
                for (int k = 0; k < HASHES; k++)
                    signature[k] = Math.min(signature[k], multiplier[k] * shingle + offset[k]);
            }
        }
    }

    static int equalPlaces(int[] a, int[] b) {
        int count = 0;
        for (int k = 0; k < a.length; k++) {
            if (a[k] == b[k]) count++;
        }
        return count;
    }

    void pair() {
        for (@Parallel int d = 0; d < signatures.length; d++) {
            int best = -1, most = -1;
            for (int other = 0; other < signatures.length; other++) {
                if (other == d) continue;
                int equal = equalPlaces(signatures[d], signatures[other]);
                if (equal > most) {
                    most = equal;
                    best = other;
                }
            }
            twin[d] = best;
            agreement[d] = most;
        }
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.task("sign", () -> sign()).task("pair", () -> pair());
    }

    @Override
    public void onJvm() {
        sign();
        pair();
    }

    @Override
    public Object[] results() {
        return new Object[] {twin, agreement};
    }

    @Override
    public double tolerance() {
        return 0;
    }
}
