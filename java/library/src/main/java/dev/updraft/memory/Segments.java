package dev.updraft.memory;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.util.function.LongFunction;
import org.jspecify.annotations.Nullable;

/** The layout of an off-heap array: a header whose first {@code int} is the length, then the elements. */
public final class Segments {
    private static final String HEADER_PROPERTY = "tornado.panama.objectHeader";

    /** The size of the header in bytes. */
    public static final long HEADER_BYTES = headerBytes(System.getProperty(HEADER_PROPERTY, "16"));

    private static final long SMALL_ALIGNMENT = 256;
    private static final long PAGE_BYTES = 4096;

    /** Drivers pin whole pages and refuse to pin one twice, so from this size an array shares no page. */
    private static final long OWN_PAGES_FROM = 16 * PAGE_BYTES;

    /** {@code malloc} would keep a freed block of this size, although little else could use it. */
    private static final long LARGE_FROM = 1 << 20;

    private static volatile @Nullable LongFunction<MemorySegment> largeAllocator;

    private Segments() {}

    /** Has later large arrays come from {@code allocator}, which gives whole, zeroed pages that the collector frees. */
    public static void allocateLargeArraysWith(LongFunction<MemorySegment> allocator) {
        largeAllocator = allocator;
    }

    static long headerBytes(String setting) {
        try {
            long bytes = Long.parseLong(setting.strip());
            if (bytes >= Long.BYTES && bytes <= SMALL_ALIGNMENT && bytes % Long.BYTES == 0) {
                return bytes;
            }
            throw new NumberFormatException(setting);
        } catch (NumberFormatException e) {
            throw new IllegalArgumentException(
                    "-D" + HEADER_PROPERTY + " must be a multiple of 8 from 8 to 256, not '" + setting + "'", e);
        }
    }

    /** Allocates a zeroed header and {@code bytes} more. What is aligned is the end of the header. */
    static MemorySegment allocateWithHeader(long bytes) {
        long alignment = bytes < OWN_PAGES_FROM ? SMALL_ALIGNMENT : PAGE_BYTES;
        long padded = Math.ceilDiv(bytes, alignment) * alignment;
        LongFunction<MemorySegment> allocator = largeAllocator;
        MemorySegment whole = allocator != null && bytes >= LARGE_FROM
                ? allocator.apply(alignment + padded)
                : Arena.ofAuto().allocate(alignment + padded, alignment);
        return whole.asSlice(alignment - HEADER_BYTES, HEADER_BYTES + bytes);
    }

    static MemorySegment afterHeader(MemorySegment withHeader) {
        if (withHeader.byteSize() < HEADER_BYTES) {
            throw new IllegalArgumentException("A segment of " + withHeader.byteSize() + " bytes has no room for the "
                    + HEADER_BYTES + "-byte header. Use wrap() for memory that holds only elements.");
        }
        return withHeader.asSlice(HEADER_BYTES);
    }

    static void writeHeader(MemorySegment withHeader, int length) {
        // A plain segment access would spin up method handles, which costs a short program tens of milliseconds.
        MemorySegment.copy(new int[] {length}, 0, withHeader, ValueLayout.JAVA_INT_UNALIGNED, 0, 1);
    }

    static int lengthOf(MemorySegment segment, int elementBytes) {
        long bytes = segment.byteSize();
        if (bytes % elementBytes != 0) {
            throw new IllegalArgumentException(
                    "A segment of " + bytes + " bytes is not a whole number of " + elementBytes + "-byte elements");
        }
        if (bytes / elementBytes > Integer.MAX_VALUE) {
            throw new IllegalArgumentException("A segment of " + bytes / elementBytes
                    + " elements is too long: an array holds at most " + Integer.MAX_VALUE + ". Use slices of it.");
        }
        return (int) (bytes / elementBytes);
    }

    static void requireUsableByDevices(MemorySegment segment, int elementBytes) {
        if (!segment.isNative()) {
            throw new IllegalArgumentException(
                    "Memory on the Java heap can move, so it cannot be shared. Copy it with fromSegment().");
        }
        if (segment.address() % elementBytes != 0) {
            throw new IllegalArgumentException("Elements of " + elementBytes
                    + " bytes must start at a multiple of that size. Copy them with fromSegment().");
        }
    }
}
