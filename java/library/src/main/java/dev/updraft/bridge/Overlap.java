package dev.updraft.bridge;

import java.util.Arrays;
import org.jspecify.annotations.Nullable;

/** Searches many buffers at once for an object that is in two of them. The native library calls this. */
@SuppressWarnings("unused")
final class Overlap {
    private Overlap() {}

    /**
     * Tells whether a packed buffer shares an object with another buffer, and either of the two is written.
     *
     * @param contents an array of the members of each packed buffer, and then the one object of each other buffer
     * @param packed the number of packed buffers
     */
    static boolean exists(Object[] contents, int packed, boolean[] isWritten) {
        int[] starts = new int[packed + 1];
        for (int buffer = 0; buffer < packed; buffer++) {
            starts[buffer + 1] = Math.addExact(starts[buffer], ((Object[]) contents[buffer]).length);
        }
        Survey all = Survey.of(packed == 1 ? (Object[]) contents[0] : join(contents, starts));
        if (packed > 1 && all.hasDuplicates()) {
            int[] firsts = all.firstPositions();
            for (int buffer = 1; buffer < packed; buffer++) {
                for (int i = starts[buffer]; i < starts[buffer + 1]; i++) {
                    if (firsts[i] < starts[buffer] && (isWritten[buffer] || isWritten[bufferAt(firsts[i], starts)])) {
                        return true;
                    }
                }
            }
        }
        int[] positions = all.positionsOf(Arrays.copyOfRange(contents, packed, contents.length));
        for (int other = 0; other < positions.length; other++) {
            if (positions[other] >= 0 && (isWritten[packed + other] || isWritten[bufferAt(positions[other], starts)])) {
                return true;
            }
        }
        return false;
    }

    private static @Nullable Object[] join(Object[] contents, int[] starts) {
        @Nullable Object[] joined = new Object[starts[starts.length - 1]];
        for (int buffer = 0; buffer + 1 < starts.length; buffer++) {
            System.arraycopy(contents[buffer], 0, joined, starts[buffer], starts[buffer + 1] - starts[buffer]);
        }
        return joined;
    }

    private static int bufferAt(int position, int[] starts) {
        int buffer = 0;
        while (starts[buffer + 1] <= position) {
            buffer++;
        }
        return buffer;
    }
}
