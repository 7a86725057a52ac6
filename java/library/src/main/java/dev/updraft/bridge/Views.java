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

    /** A plan knows an array by its identity, so the same memory has the same view for as long as a plan holds it. */
    private static final Map<Key, WeakReference<Elements>> KNOWN = new HashMap<>();

    private static int sweepAt = SMALLEST_SWEEP;

    private record Key(long address, long bytes, char type, boolean isReadOnly) {}

    private Views() {}

    /** Views all of a buffer or a segment, or returns null if it is misaligned for the type or too long. */
    static synchronized @Nullable Elements of(Object memory, char type) {
        MemorySegment whole = memory instanceof Buffer buffer
                ? MemorySegment.ofBuffer(buffer.duplicate().clear())
                : (MemorySegment) memory;
        int size = Elements.sizeOf(type);
        long length = whole.byteSize() / size;
        if (!whole.isNative() || whole.address() % size != 0 || length > Integer.MAX_VALUE) {
            return null;
        }
        var key = new Key(whole.address(), whole.byteSize(), type, whole.isReadOnly());
        WeakReference<Elements> known = KNOWN.get(key);
        Elements view = known == null ? null : known.get();
        if (view == null || !view.segment().scope().equals(whole.scope())) {
            view = Elements.view(type, whole.asSlice(0, length * size));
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
