package dev.updraft.bridge;

import dev.updraft.memory.Elements;
import java.lang.foreign.MemorySegment;
import java.lang.ref.WeakReference;
import java.nio.Buffer;
import java.util.HashMap;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** The off-heap arrays through which kernels reach direct buffers and native segments. */
final class Views {
    private static final int SMALLEST_SWEEP = 64;

    /** The compiler's {@code View::WINDOW_LENGTH}. */
    private static final long WINDOW_LENGTH = 1 << 30;

    /** A plan knows an array by its identity, so the same memory has the same view for as long as a plan holds it. */
    private static final Map<Key, WeakReference<Elements>> KNOWN = new HashMap<>();

    private static int sweepAt = SMALLEST_SWEEP;

    private record Key(long address, long bytes, char type, boolean isReadOnly) {}

    private Views() {}

    /**
     * Views one window of a buffer or a segment, or with a negative number all of it. Returns null if it is misaligned for
     * the type, too long for one array, or too short to have the window.
     */
    static synchronized @Nullable Elements of(Object memory, char type, int window) {
        MemorySegment whole = memory instanceof Buffer buffer
                ? MemorySegment.ofBuffer(buffer.duplicate().clear())
                : (MemorySegment) memory;
        int size = Elements.sizeOf(type);
        long start = Math.max(window, 0) * WINDOW_LENGTH;
        long rest = whole.byteSize() / size - start;
        long length = window < 0 ? rest : Math.min(rest, WINDOW_LENGTH);
        if (!whole.isNative()
                || whole.address() % size != 0
                || length > Integer.MAX_VALUE
                || (window > 0 && rest <= 0)) {
            return null;
        }
        MemorySegment part = whole.asSlice(start * size, length * size);
        var key = new Key(part.address(), part.byteSize(), type, part.isReadOnly());
        WeakReference<Elements> known = KNOWN.get(key);
        Elements view = known == null ? null : known.get();
        if (view == null || !view.segment().scope().equals(whole.scope())) {
            view = Elements.view(type, part);
            sweep();
            KNOWN.put(key, new WeakReference<>(view));
        }
        return view;
    }

    private static void sweep() {
        if (KNOWN.size() >= sweepAt) {
            KNOWN.values().removeIf(view -> view.refersTo(null));
            sweepAt = Math.max(SMALLEST_SWEEP, 2 * KNOWN.size());
        }
    }
}
