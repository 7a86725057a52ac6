package uk.ac.manchester.tornado.api.tile;

import static uk.ac.manchester.tornado.api.tile.Triple.require;

import dev.updraft.kernel.Intrinsics;
import dev.updraft.memory.Elements;
import uk.ac.manchester.tornado.api.types.arrays.ByteArray;
import uk.ac.manchester.tornado.api.types.arrays.TornadoNativeArray;

/** An array seen as a row-major tensor of rank 1, 2 or 3. */
public final class TensorView {
    final DType type;
    final Triple extents;

    private final TornadoNativeArray array;
    private final int offset;
    private final int rowStride;

    TensorView(TornadoNativeArray array, DType type, Triple extents, int offset, int rowStride) {
        this.array = array;
        this.type = type;
        this.extents = extents;
        this.offset = offset;
        this.rowStride = rowStride;
    }

    TensorView(TornadoNativeArray array, DType type, Triple extents) {
        this(array, type, extents, 0, extents.column());
    }

    /** Returns the type of the elements. */
    public DType getDType() {
        return type;
    }

    /** Returns the number of axes. */
    public int getRank() {
        return extents.rank();
    }

    /** Returns the size along an axis. */
    public int getExtent(int axis) {
        return extents.along(axis);
    }

    /** Returns the index in the array of the first element. */
    public int getElementOffset() {
        return offset;
    }

    /** Returns the number of elements from the start of one row to the start of the next. */
    public int getRowStride() {
        return rowStride;
    }

    boolean contains(Triple at) {
        return at.plane() >= 0
                && at.plane() < extents.plane()
                && at.row() >= 0
                && at.row() < extents.row()
                && at.column() >= 0
                && at.column() < extents.column();
    }

    private int indexOf(Triple at) {
        return offset + (at.plane() * extents.row() + at.row()) * rowStride + at.column();
    }

    Scalar read(Triple at) {
        Elements elements = array.elements();
        int index = indexOf(at);
        if (type == DType.F32) {
            return Scalar.of(type, elements.getFloat(index));
        }
        if (type == DType.F64) {
            return Scalar.of(type, elements.getDouble(index));
        }
        if (type.bytes() == 1) {
            return Scalar.fromBits(type, elements.getByte(index));
        }
        if (array instanceof ByteArray) {
            return Scalar.fromBits(type, (elements.getByte(2 * index) & 0xFF) | (elements.getByte(2 * index + 1) << 8));
        }
        return Scalar.fromBits(type, type == DType.S32 ? elements.getInt(index) : elements.getShort(index));
    }

    void write(Triple at, Scalar value) {
        Elements elements = array.elements();
        int index = indexOf(at);
        if (type == DType.F32) {
            elements.setFloat(index, value.single());
        } else if (type == DType.F64) {
            elements.setDouble(index, value.wide());
        } else if (type == DType.S32) {
            elements.setInt(index, value.whole());
        } else if (type.bytes() == 1) {
            elements.setByte(index, (byte) value.bits());
        } else if (array instanceof ByteArray) {
            elements.setByte(2 * index, (byte) value.bits());
            elements.setByte(2 * index + 1, (byte) (value.bits() >> 8));
        } else {
            elements.setShort(index, (short) value.bits());
        }
    }

    /** Applies {@link Intrinsics#ADD} or one of its siblings to an element. */
    void update(int operation, Triple at, Scalar value) {
        if (type == DType.S32) {
            Intrinsics.atomicInt(operation, array.elements(), indexOf(at), value.whole());
        } else if (type == DType.F32) {
            Intrinsics.atomicFloat(operation, array.elements(), indexOf(at), value.single());
        } else {
            require(type == DType.F64, "Atomic operations take views of F32, F64 or S32");
            Intrinsics.atomicDouble(operation, array.elements(), indexOf(at), value.wide());
        }
    }
}
