package applications;

import java.util.Arrays;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.enums.DataTransferMode;

/** Replaces each unknown word by the dictionary word, one edit away, that the text itself uses most. */
final class SpellChecker implements Problem {
    private final String[] tokens;
    /** Words are packed five bits to a letter, the first letter lowest, in a table with linear probing. */
    private final long[] slots;

    private final int[] slotWord, uses, corrected, unknown;

    SpellChecker(boolean large) {
        int words = large ? 60_000 : 500;
        slots = new long[large ? 1 << 18 : 1 << 11];
        slotWord = new int[slots.length];
        Arrays.fill(slotWord, -1);
        uses = new int[words];
        char[][] dictionary = new char[words][];
        for (int w = 0; w < words; w++) {
            dictionary[w] = new char[4 + Hash.below(1, w, 7)];
            for (int i = 0; i < dictionary[w].length; i++) {
                dictionary[w][i] = (char) ('a' + Hash.below(2, w * 16 + i, 26));
            }
            long packed = pack(new String(dictionary[w]));
            int slot = slotOf(packed);
            slots[slot] = packed;
            slotWord[slot] = w;
        }
        tokens = new String[large ? 1_000_000 : 2000];
        for (int t = 0; t < tokens.length; t++) {
            int meant = (int) ((long) Hash.below(3, t, words) * Hash.below(4, t, words) / words);
            char[] letters = dictionary[meant].clone();
            if (Hash.below(5, t, 5) == 0) {
                letters[Hash.below(6, t, letters.length)] = (char) ('a' + Hash.below(7, t, 26));
            }
            tokens[t] = new String(letters, 0, letters.length - (Hash.below(8, t, 25) == 0 ? 1 : 0));
        }
        corrected = new int[tokens.length];
        unknown = new int[tokens.length];
    }

    private static long pack(String word) {
        long packed = 0;
        for (int i = 0; i < word.length(); i++) packed |= (long) (word.charAt(i) - 'a' + 1) << 5 * i;
        return packed;
    }

    private int slotOf(long word) {
        int slot = (int) (word * 0x9E3779B97F4A7C15L >>> 40) & slots.length - 1;
        while (slots[slot] != 0 && slots[slot] != word) slot = slot + 1 & slots.length - 1;
        return slot;
    }

    private int better(int best, long candidate) {
        int word = slotWord[slotOf(candidate)];
        if (word < 0 || best < 0) return Math.max(word, best);
        return uses[word] > uses[best] || uses[word] == uses[best] && word > best ? word : best;
    }

    private int suggest(String token) {
        long word = pack(token);
        int best = -1;
        for (int i = 0; i <= token.length(); i++) {
            int shift = 5 * i;
            long head = word & (1L << shift) - 1, tail = word >>> shift;
            for (long letter = 1; letter <= 26; letter++) {
                best = better(best, head | (tail << 5 | letter) << shift);
                if (i < token.length()) best = better(best, head | (tail & ~31L | letter) << shift);
            }
            if (i < token.length()) best = better(best, head | tail >>> 5 << shift);
            if (i + 1 < token.length()) {
                best = better(best, head | (tail & ~1023L | (tail & 31) << 5 | tail >>> 5 & 31) << shift);
            }
        }
        return best;
    }

    private void check() {
        for (@Parallel int t = 0; t < tokens.length; t++) corrected[t] = slotWord[slotOf(pack(tokens[t]))];
        Arrays.fill(uses, 0);
        int count = 0;
        for (int t = 0; t < tokens.length; t++) {
            if (corrected[t] >= 0) uses[corrected[t]]++;
            else unknown[count++] = t;
        }
        for (@Parallel int u = 0; u < count; u++) corrected[unknown[u]] = suggest(tokens[unknown[u]]);
    }

    @Override
    public TaskGraph tasks(TaskGraph graph) {
        return graph.transferToDevice(DataTransferMode.FIRST_EXECUTION, tokens, slots, slotWord)
                .task("check", () -> check())
                .transferToHost(DataTransferMode.UNDER_DEMAND, corrected, uses);
    }

    @Override
    public void onJvm() {
        check();
    }

    @Override
    public Object[] results() {
        return new Object[] {corrected, uses};
    }

    @Override
    public double tolerance() {
        return 0;
    }
}
