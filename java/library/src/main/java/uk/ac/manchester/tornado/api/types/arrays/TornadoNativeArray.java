package uk.ac.manchester.tornado.api.types.arrays;

import dev.updraft.devices.HeadStart;
import dev.updraft.memory.Elements;
import dev.updraft.memory.Segments;
import java.lang.foreign.MemorySegment;

/** An array outside the Java heap, which devices can read and write with no extra copy. */
public abstract sealed class TornadoNativeArray
        permits BFloat16Array,
                ByteArray,
                CharArray,
                DoubleArray,
                FP8Array,
                FloatArray,
                HalfFloatArray,
                Int8Array,
                IntArray,
                LongArray,
                ShortArray {
    static {
        HeadStart.begin();
    }

    /** The number of bytes before element 0 in {@link #getSegmentWithHeader()}. The first four hold the length. */
    public static final long ARRAY_HEADER = Segments.HEADER_BYTES;

    final Elements elements;

    /** Creates an empty array. */
    public TornadoNativeArray() {
        this(Elements.allocate('B', 0));
    }

    TornadoNativeArray(Elements elements) {
        this.elements = elements;
    }

    /** Returns the storage of this array. */
    public final Elements elements() {
        return elements;
    }

    /** Returns an array of the same class over other storage, which must have the same element type. */
    public abstract TornadoNativeArray withElements(Elements storage);

    /** Returns the number of elements. */
    public int getSize() {
        return elements.length();
    }

    /** Returns the size of one element in bytes. */
    public abstract int getElementSize();

    /** Returns the memory of the elements, without the header. */
    public MemorySegment getSegment() {
        return elements.segment();
    }

    /**
     * Returns the memory of the header and the elements.
     *
     * @throws UnsupportedOperationException if this array wraps memory that has no header
     */
    public MemorySegment getSegmentWithHeader() {
        return elements.segmentWithHeader();
    }

    /** Returns the size of the elements in bytes. */
    public long getNumBytesOfSegment() {
        return (long) getSize() * getElementSize();
    }

    /** Returns the size of the header and the elements in bytes. */
    public long getNumBytesOfSegmentWithHeader() {
        return ARRAY_HEADER + getNumBytesOfSegment();
    }

    /** Sets every element to zero. */
    protected abstract void clear();

    final Elements requireSameType(Elements storage) {
        if (storage.type() != elements.type()) {
            throw new IllegalArgumentException("Elements of type " + storage.type() + " cannot back a "
                    + getClass().getSimpleName());
        }
        return storage;
    }

    final Elements copyOfRange(int offset, int length) {
        if (offset < 0 || length < 0 || length > getSize() - offset) {
            throw new IllegalArgumentException(
                    "A slice of " + length + " elements at " + offset + " is out of bounds for length " + getSize());
        }
        long size = getElementSize();
        return Elements.copyOf(elements.type(), getSegment().asSlice(offset * size, length * size));
    }

    static Elements concatenate(char type, TornadoNativeArray[] arrays) {
        long length = 0;
        for (TornadoNativeArray array : arrays) {
            length += array.getSize();
        }
        if (length > Integer.MAX_VALUE) {
            throw new IllegalArgumentException(
                    "The arrays have " + length + " elements in all, and one holds at most " + Integer.MAX_VALUE);
        }
        Elements joined = Elements.allocate(type, (int) length);
        long offset = 0;
        for (TornadoNativeArray array : arrays) {
            joined.segment().asSlice(offset).copyFrom(array.getSegment());
            offset += array.getNumBytesOfSegment();
        }
        return joined;
    }
}
