package dev.updraft.bridge;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.LongFunction;

/** Gives large off-heap arrays pages of their own, which go back to the system when the array is collected. */
final class MappedArrays implements LongFunction<MemorySegment> {
    private final Pressure pressure = new Pressure(512L << 20);
    private final AtomicLong held = new AtomicLong();

    private record Unmap(long handle, long bytes, AtomicLong held) implements Runnable {
        @Override
        public void run() {
            Native.unmapPages(handle);
            held.addAndGet(-bytes);
        }
    }

    @Override
    @SuppressWarnings("restricted")
    public MemorySegment apply(long bytes) {
        long[] pages = pressure.isHigh(held.get()) ? null : Native.mapPages(bytes);
        if (pages == null) {
            pressure.relieve();
            pages = Native.mapPages(bytes);
        }
        if (pages == null) {
            throw new OutOfMemoryError("Cannot allocate " + bytes + " bytes for an off-heap array");
        }
        held.addAndGet(bytes);
        // Slices and buffers keep the scope alive, so it is the last part of the array to become unreachable.
        Arena arena = Arena.ofAuto();
        pressure.register(arena.scope(), new Unmap(pages[1], bytes, held));
        return MemorySegment.ofAddress(pages[0]).reinterpret(bytes, arena, null);
    }
}
