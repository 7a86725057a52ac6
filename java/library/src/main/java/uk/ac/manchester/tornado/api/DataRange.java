package uk.ac.manchester.tornado.api;

import dev.updraft.plan.Require;
import uk.ac.manchester.tornado.api.exceptions.TornadoRuntimeException;
import uk.ac.manchester.tornado.api.types.arrays.TornadoNativeArray;

/** A run of an array's elements, for {@link TornadoExecutionResult#transferToHost(DataRange)}. */
public class DataRange {
    private final TornadoNativeArray array;
    private long offset;
    private long size;

    /** Creates a range over the whole array. */
    public DataRange(TornadoNativeArray array) {
        this.array = Require.given(array, "The array");
    }

    /** Sets the index of the first element, and returns this range. */
    public DataRange withOffset(long offset) {
        this.offset = offset;
        return this;
    }

    /** Sets the number of elements, where 0 means all that follow the offset, and returns this range. */
    public DataRange withSize(long size) {
        this.size = size;
        return this;
    }

    /** Returns the position of the first element in bytes, counted from the start of the array's header. */
    public long getOffset() {
        return TornadoNativeArray.ARRAY_HEADER + offset * array.getElementSize();
    }

    /** Returns the size of the range in bytes. */
    public long getPartialSize() {
        return count() * array.getElementSize();
    }

    /** Checks that the range lies within the array. */
    public void materialize() {
        if (offset < 0 || offset > array.getSize() || size < 0 || size > array.getSize() - offset) {
            throw new TornadoRuntimeException("A range of " + size + " elements at " + offset
                    + " does not fit an array of " + array.getSize() + ". Offset and size count elements, not bytes.");
        }
    }

    /** Returns the array. */
    public TornadoNativeArray getArray() {
        return array;
    }

    long first() {
        return offset;
    }

    long count() {
        return size == 0 ? array.getSize() - offset : size;
    }
}
