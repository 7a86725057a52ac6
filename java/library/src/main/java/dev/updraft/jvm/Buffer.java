package dev.updraft.jvm;

import static dev.updraft.engine.HostArrays.copy;
import static dev.updraft.engine.HostArrays.length;
import static dev.updraft.engine.HostArrays.reportedBytes;
import static dev.updraft.engine.HostArrays.segment;

import dev.updraft.memory.Elements;
import java.lang.reflect.Array;
import java.util.List;
import org.jspecify.annotations.Nullable;
import uk.ac.manchester.tornado.api.exceptions.TornadoOutOfMemoryException;
import uk.ac.manchester.tornado.api.exceptions.TornadoRuntimeException;
import uk.ac.manchester.tornado.api.types.arrays.TornadoNativeArray;

/** The JVM device's copy of one primitive or off-heap array. */
final class Buffer {

    final Object host;
    Object shadow;

    /** Whether the shadow has been given contents. */
    boolean filled;

    /** Whether a task has written the shadow, or may have. */
    boolean written;

    /** Whether the shadow holds something that the host was never given. */
    boolean ahead;

    /** The failure that left the shadow half written, with no way back. */
    @Nullable
    Throwable spoiledBy;

    /** When a graph last ran with this buffer, by its session's count. */
    long lastRun;

    /** The host's other arrays that a write to this one changes, because they share memory with it. */
    List<Object> sharers = List.of();

    Buffer(Object host) {
        this(host, blank(host));
    }

    private Buffer(Object host, Object shadow) {
        this.host = host;
        this.shadow = shadow;
    }

    static Buffer holdingResults(Object host, Object shadow) {
        Buffer buffer = new Buffer(host, shadow);
        buffer.filled = true;
        buffer.written = true;
        buffer.ahead = true;
        return buffer;
    }

    private static Object blank(Object array) {
        try {
            return array instanceof TornadoNativeArray offHeap
                    ? offHeap.withElements(Elements.allocate(offHeap.elements().type(), offHeap.getSize()))
                    : Array.newInstance(array.getClass().componentType(), Array.getLength(array));
        } catch (OutOfMemoryError e) {
            throw new TornadoOutOfMemoryException("The JVM device cannot allocate " + reportedBytes(array) + " bytes: "
                    + e.getMessage() + ". Raise -Xmx, or -XX:MaxDirectMemorySize for off-heap arrays.");
        }
    }

    void upload() {
        fill(host, 0);
    }

    void fill(Object source, long offset) {
        copy(source, offset, shadow, 0, length(host));
        markFilled();
    }

    /** Uploads what the host last wrote, which is not the result that the last execution left there. */
    void restartFrom(Seed seed) {

        segment(shadow).copyFrom(seed.start(host));
        markFilled();
    }

    private void markFilled() {
        filled = true;
        ahead = false;
        spoiledBy = null;
    }

    void download(long offset, long count) {
        requireIntact();
        if (isReadOnly()) {
            // A task is taken to write whatever it might, and it did no harm if it changed nothing.
            if (segment(host).mismatch(segment(shadow)) >= 0) {
                throw new TornadoRuntimeException("A task wrote an array that wraps read-only memory. Give it a copy.");
            }
            return;
        }
        copy(shadow, offset, host, offset, count);
        ahead &= count < length(host);
    }

    boolean isReadOnly() {
        return host instanceof TornadoNativeArray offHeap
                && offHeap.getSegment().isReadOnly();
    }

    void requireIntact() {
        if (spoiledBy != null) {
            throw new TornadoRuntimeException(new IllegalStateException(
                    "The device's copy of this " + host.getClass().getSimpleName()
                            + " was lost when an execution failed with " + spoiledBy
                            + ". Overwrite it, or call freeDeviceMemory() to start from the host's.",
                    spoiledBy));
        }
    }
}
