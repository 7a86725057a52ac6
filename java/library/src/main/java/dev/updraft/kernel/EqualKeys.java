package dev.updraft.kernel;

import java.util.Arrays;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import uk.ac.manchester.tornado.api.annotations.Parallel;

/** Finds which of many keys are equal, with loops whose iterations only meet in a minimum. */
final class EqualKeys {
    private static final int GOLDEN_RATIO = 0x9e3779b9;

    /** Each round settles at least one key for each hash code, so only a poor {@code hashCode} needs more. */
    private static final int ROUNDS = 256;

    private EqualKeys() {}

    /**
     * Gives for each key the position of the first that equals it.
     *
     * <p>In each round the earliest key wins each slot of a hash table, which settles all that equal it. The others try
     * again in other slots. {@code room} is at least the number of keys.
     */
    static int[] firsts(@Nullable Object[] keys, int room) {
        int[] first = new int[keys.length];
        int[] hash = new int[keys.length];
        int[] earliest = new int[room];
        for (@Parallel int i = 0; i < keys.length; i++) {
            first[i] = -1;
            hash[i] = Objects.hashCode(keys[i]);
        }
        for (int round = 0, left = keys.length; left > 0; round++) {
            Bailout.unless(round < ROUNDS, "too many of its keys have one hash code", "Give them a better hashCode.");
            Arrays.fill(earliest, Integer.MAX_VALUE);
            for (@Parallel int i = 0; i < keys.length; i++) {
                if (first[i] < 0) {
                    int slot = slotOf(hash[i], round, room);
                    earliest[slot] = Math.min(earliest[slot], i);
                }
            }
            left = 0;
            for (@Parallel int i = 0; i < keys.length; i++) {
                if (first[i] < 0) {
                    int winner = earliest[slotOf(hash[i], round, room)];
                    boolean isEqual = winner == i || (hash[winner] == hash[i] && Objects.equals(keys[i], keys[winner]));
                    first[i] = isEqual ? winner : -1;
                    left += isEqual ? 0 : 1;
                }
            }
        }
        return first;
    }

    private static int slotOf(int hash, int round, int slots) {
        int mixed = (hash + round) * GOLDEN_RATIO;
        mixed = (mixed ^ (mixed >>> 15)) * GOLDEN_RATIO;
        return (int) ((Integer.toUnsignedLong(mixed) * slots) >>> Integer.SIZE);
    }
}
