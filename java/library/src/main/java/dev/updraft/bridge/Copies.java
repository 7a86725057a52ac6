package dev.updraft.bridge;

import java.lang.foreign.MemorySegment;
import java.util.function.IntConsumer;

/** Copies between segments on several cores, since one is several times slower than the bus to a GPU. */
final class Copies {
    private static final long PIECE_BYTES = 256 << 10;
    private static final int FEWEST_PIECES = 8;

    private Copies() {}

    /**
     * Copies between two native segments of one size that do not overlap. It fails as the JDK's copy would.
     *
     * @param isLast false if another part of the same transfer will follow at once
     */
    static void copy(MemorySegment from, MemorySegment to, boolean isLast) {
        long bytes = from.byteSize();
        if (bytes < FEWEST_PIECES * PIECE_BYTES) {
            MemorySegment.copy(from, 0, to, 0, bytes);
            return;
        }
        // This thread's own copy of one byte makes the JDK's checks.
        MemorySegment.copy(from, 0, to, 0, 1);
        MemorySegment source = forHelpers(from);
        MemorySegment target = forHelpers(to);
        IntConsumer work = piece -> {
            long start = piece * PIECE_BYTES;
            MemorySegment.copy(source, start, target, start, Math.min(PIECE_BYTES, bytes - start));
        };
        Helpers.runInSeries(Math.toIntExact(Math.ceilDiv(bytes, PIECE_BYTES)), work, isLast);
    }

    /** Only this thread could close a confined arena, and it waits for the helpers. */
    @SuppressWarnings("restricted")
    private static MemorySegment forHelpers(MemorySegment segment) {
        return segment.isAccessibleBy(Helpers.STRANGER)
                ? segment
                : MemorySegment.ofAddress(segment.address()).reinterpret(segment.byteSize());
    }
}
