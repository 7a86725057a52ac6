package dev.updraft.jvm;

import static dev.updraft.engine.HostArrays.length;
import static dev.updraft.engine.HostArrays.segment;

import dev.updraft.memory.Elements;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Comparator;
import java.util.List;
import uk.ac.manchester.tornado.api.types.arrays.TornadoNativeArray;

/** Makes the shadows of off-heap arrays that overlap on the host overlap in the same way. */
final class Overlaps {
    private static final int ALIGNMENT = 64;

    private Overlaps() {}

    /** Tells whether two arrays have any of the host's memory in common. */
    static boolean exist(Object a, Object b) {
        return a instanceof TornadoNativeArray left
                && b instanceof TornadoNativeArray right
                && left.getSegment().asOverlappingSlice(right.getSegment()).isPresent();
    }

    /** Moves whichever shadows are not yet where they should be. They keep their contents. */
    static void arrange(Collection<Buffer> buffers) {
        List<Buffer> offHeap = new ArrayList<>(buffers);
        offHeap.removeIf(buffer -> !(buffer.host instanceof TornadoNativeArray) || length(buffer.host) == 0);
        offHeap.sort(Comparator.comparingLong(Overlaps::start));
        int first = 0;
        while (first < offHeap.size()) {
            long end = end(offHeap.get(first));
            int next = first + 1;
            while (next < offHeap.size() && start(offHeap.get(next)) < end) {
                end = Math.max(end, end(offHeap.get(next++)));
            }
            List<Buffer> cluster = offHeap.subList(first, next);
            if (cluster.stream().anyMatch(buffer -> shift(buffer) != shift(cluster.getFirst()))) {
                join(cluster, end);
            }
            first = next;
        }
    }

    private static void join(List<Buffer> cluster, long end) {
        long base = start(cluster.getFirst()) / ALIGNMENT * ALIGNMENT;
        MemorySegment region = Arena.ofAuto().allocate(end - base, ALIGNMENT);
        List<Buffer> filled = cluster.stream().filter(buffer -> buffer.filled).toList();
        List<Buffer> oldestFirst = new ArrayList<>(cluster);
        oldestFirst.sort(Comparator.comparingLong(buffer -> buffer.filled ? buffer.lastRun : -1));
        for (Buffer buffer : oldestFirst) {
            TornadoNativeArray array = (TornadoNativeArray) buffer.host;
            MemorySegment part = region.asSlice(start(buffer) - base, end(buffer) - start(buffer));
            // A newcomer shows what the others hold, which a later upload would overwrite. The host gives the rest.
            boolean inherits = !buffer.filled && inherit(buffer, filled);
            if (buffer.filled) {
                part.copyFrom(segment(inherits ? array : buffer.shadow));
            }
            buffer.shadow = array.withElements(Elements.view(array.elements().type(), part));
            buffer.sharers = cluster.stream()
                    .filter(other -> !other.isReadOnly() && exist(other.host, array))
                    .map(other -> other.host)
                    .toList();
        }
    }

    private static boolean inherit(Buffer newcomer, List<Buffer> filled) {
        for (Buffer other : filled) {
            if (other.written && exist(other.host, newcomer.host)) {
                newcomer.filled = true;
                newcomer.written = !newcomer.isReadOnly();
                newcomer.ahead |= other.ahead;
                newcomer.spoiledBy = other.spoiledBy == null ? newcomer.spoiledBy : other.spoiledBy;
            }
        }
        return newcomer.filled;
    }

    private static long start(Buffer buffer) {
        return segment(buffer.host).address();
    }

    private static long end(Buffer buffer) {
        return start(buffer) + segment(buffer.host).byteSize();
    }

    private static long shift(Buffer buffer) {
        return segment(buffer.shadow).address() - start(buffer);
    }
}
