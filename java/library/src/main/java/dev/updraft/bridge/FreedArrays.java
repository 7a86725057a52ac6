package dev.updraft.bridge;

import java.lang.foreign.MemorySegment;
import java.util.function.Consumer;

/**
 * Tells the native library when the collector frees an off-heap array, so that it can have {@code malloc} give the
 * memory back to the system.
 */
final class FreedArrays implements Consumer<MemorySegment> {
    private record Note(long bytes) implements Runnable {
        @Override
        public void run() {
            Native.noteFreed(bytes);
        }
    }

    /** Slices share the scope, so it is the last part of the array to become unreachable. */
    @Override
    public void accept(MemorySegment memory) {
        NativeSession.CLEANER.register(memory.scope(), new Note(memory.byteSize()));
    }
}
