package dev.updraft.jvm;

import dev.updraft.engine.HostArrays;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import uk.ac.manchester.tornado.api.types.arrays.TornadoNativeArray;

/**
 * What a reduction starts from: the values that the host last wrote, never the previous result. An element counts as
 * written when it differs from what it was last seen to hold, or when an off-heap array has counted a write to it.
 */
final class Seed {
    private final MemorySegment start;
    private final MemorySegment seen;
    private final int[] writes;
    private int[] seenWrites;

    /** Starts from what the host's array holds now. */
    Seed(Object host) {
        this(host, HostArrays.segment(host));
    }

    /** Starts from the given bytes, and takes what the host's array holds now for a result. */
    Seed(Object host, MemorySegment start) {
        this.start = copyOf(start);
        seen = copyOf(HostArrays.segment(host));
        writes = host instanceof TornadoNativeArray offHeap
                ? offHeap.elements().countWrites()
                : new int[HostArrays.length(host)];
        seenWrites = writes.clone();
    }

    private static MemorySegment copyOf(MemorySegment bytes) {
        return MemorySegment.ofArray(bytes.toArray(ValueLayout.JAVA_BYTE));
    }

    /** Returns the bytes to start from, with what the host has written since it was last looked at. */
    MemorySegment start(Object host) {
        MemorySegment now = HostArrays.segment(host);
        long size = HostArrays.elementBytes(host);
        for (int index = 0; index < writes.length; index++) {
            long at = index * size;
            if (writes[index] != seenWrites[index]
                    || MemorySegment.mismatch(now, at, at + size, seen, at, at + size) >= 0) {
                MemorySegment.copy(now, at, start, at, size);
            }
        }
        seen.copyFrom(now);
        ignoreWrites();
        return start;
    }

    /** Notes that the writes since the last look were a task's. */
    void ignoreWrites() {
        seenWrites = writes.clone();
    }

    /** Notes that some elements of the host's array now hold results. */
    void downloaded(Object host, long offset, long count) {
        long size = HostArrays.elementBytes(host);
        MemorySegment.copy(HostArrays.segment(host), offset * size, seen, offset * size, count * size);
    }
}
