package dev.updraft.jvm;

import dev.updraft.engine.HostArrays;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;

/**
 * What a reduction starts from: the values that the host last wrote, never the previous result. Writes cannot be
 * observed, so an element counts as written when it differs from what it was last seen to hold.
 */
final class Seed {
    private final MemorySegment start;
    private final MemorySegment seen;

    /** Starts from what the host's array holds now. */
    Seed(Object host) {
        this(host, HostArrays.segment(host));
    }

    /** Starts from the given bytes, and takes what the host's array holds now for a result. */
    Seed(Object host, MemorySegment start) {
        this.start = copyOf(start);
        seen = copyOf(HostArrays.segment(host));
    }

    private static MemorySegment copyOf(MemorySegment bytes) {
        return Arena.ofAuto().allocate(bytes.byteSize()).copyFrom(bytes);
    }

    /** Returns the bytes to start from, with what the host has written since it was last looked at. */
    MemorySegment start(Object host) {
        MemorySegment now = HostArrays.segment(host);
        long size = HostArrays.elementBytes(host);
        for (long at = 0; at < now.byteSize(); at += size) {
            if (MemorySegment.mismatch(now, at, at + size, seen, at, at + size) >= 0) {
                MemorySegment.copy(now, at, start, at, size);
            }
        }
        seen.copyFrom(now);
        return start;
    }

    /** Notes that some elements of the host's array now hold results. */
    void downloaded(Object host, long offset, long count) {
        long size = HostArrays.elementBytes(host);
        MemorySegment.copy(HostArrays.segment(host), offset * size, seen, offset * size, count * size);
    }
}
