package uk.ac.manchester.tornado.api;

import dev.updraft.kernel.Intrinsics;
import dev.updraft.kernel.SubgroupOperations;
import dev.updraft.subgroup.Fragments;
import dev.updraft.subgroup.Lanes;
import uk.ac.manchester.tornado.api.enums.MMAShape;
import uk.ac.manchester.tornado.api.types.HalfFloat;
import uk.ac.manchester.tornado.api.types.arrays.ByteArray;
import uk.ac.manchester.tornado.api.types.arrays.DoubleArray;
import uk.ac.manchester.tornado.api.types.arrays.FP8Array;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;
import uk.ac.manchester.tornado.api.types.arrays.HalfFloatArray;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;
import uk.ac.manchester.tornado.api.types.arrays.LongArray;
import uk.ac.manchester.tornado.api.types.matrix.Matrix8x8Float;
import uk.ac.manchester.tornado.api.types.vectors.Half2;

/**
 * A thread's view of its grid. Pass a new instance as a task's argument and give the task a {@link WorkerGrid}: the
 * method then runs once in every thread. On the host every id and size is 0.
 *
 * <p>All 32 lanes of a subgroup must call the {@code mma} methods together. The arrays that these return are
 * fragments: each lane's share of a tile, in a layout that is not specified.
 */
public class KernelContext implements ExecutionContext, SubgroupOperations {
    private static final int TILE = 8;

    /** This thread's index in the grid, along x. */
    public final Integer globalIdx = 0;

    /** This thread's index in the grid, along y. */
    public final Integer globalIdy = 0;

    /** This thread's index in the grid, along z. */
    public final Integer globalIdz = 0;

    /** The index of this thread's work-group, along x. */
    public final Integer groupIdx = 0;

    /** The index of this thread's work-group, along y. */
    public final Integer groupIdy = 0;

    /** The index of this thread's work-group, along z. */
    public final Integer groupIdz = 0;

    /** This thread's index in its work-group, along x. */
    public final Integer localIdx = 0;

    /** This thread's index in its work-group, along y. */
    public final Integer localIdy = 0;

    /** This thread's index in its work-group, along z. */
    public final Integer localIdz = 0;

    /** The number of threads in the grid, along x. */
    public final Integer globalGroupSizeX = 0;

    /** The number of threads in the grid, along y. */
    public final Integer globalGroupSizeY = 0;

    /** The number of threads in the grid, along z. */
    public final Integer globalGroupSizeZ = 0;

    /** The number of threads in a work-group, along x. */
    public final Integer localGroupSizeX = 0;

    /** The number of threads in a work-group, along y. */
    public final Integer localGroupSizeY = 0;

    /** The number of threads in a work-group, along z. */
    public final Integer localGroupSizeZ = 0;

    /** Creates a context, to pass to a task. */
    public KernelContext() {}

    @Override
    public void localBarrier() {
        Intrinsics.localBarrier();
    }

    @Override
    public void globalBarrier() {
        Intrinsics.globalBarrier();
    }

    @Override
    public int[] allocateIntLocalArray(int length) {
        return Intrinsics.sharedInts(length);
    }

    @Override
    public long[] allocateLongLocalArray(int length) {
        return Intrinsics.sharedLongs(length);
    }

    @Override
    public float[] allocateFloatLocalArray(int length) {
        return Intrinsics.sharedFloats(length);
    }

    @Override
    public double[] allocateDoubleLocalArray(int length) {
        return Intrinsics.sharedDoubles(length);
    }

    @Override
    public byte[] allocateByteLocalArray(int length) {
        return Intrinsics.sharedBytes(length);
    }

    @Override
    public HalfFloat[] allocateHalfFloatLocalArray(int length) {
        return Intrinsics.sharedHalves(length);
    }

    @Override
    public Half2[] allocateHalf2LocalArray(int length) {
        return Intrinsics.sharedHalfPairs(length);
    }

    @Override
    public void atomicAdd(IntArray array, int index, int value) {
        Intrinsics.atomicInt(Intrinsics.ADD, array.elements(), index, value);
    }

    @Override
    public void atomicAdd(int[] array, int index, int value) {
        Intrinsics.atomicInt(Intrinsics.ADD, array, index, value);
    }

    @Override
    public void atomicAdd(LongArray array, int index, long value) {
        Intrinsics.atomicLong(Intrinsics.ADD, array.elements(), index, value);
    }

    @Override
    public void atomicAdd(FloatArray array, int index, float value) {
        Intrinsics.atomicFloat(Intrinsics.ADD, array.elements(), index, value);
    }

    @Override
    public void atomicAdd(DoubleArray array, int index, double value) {
        Intrinsics.atomicDouble(Intrinsics.ADD, array.elements(), index, value);
    }

    /** Lowers an element to at most {@code value}, atomically, and returns what it was. */
    public int atomicMin(int[] array, int index, int value) {
        return Intrinsics.atomicInt(Intrinsics.MIN, array, index, value);
    }

    /** Raises an element to at least {@code value}, atomically, and returns what it was. */
    public int atomicMax(int[] array, int index, int value) {
        return Intrinsics.atomicInt(Intrinsics.MAX, array, index, value);
    }

    /** Stores {@code value} in an element, atomically, and returns what it was. */
    public int atomicExchange(int[] array, int index, int value) {
        return Intrinsics.atomicInt(Intrinsics.EXCHANGE, array, index, value);
    }

    /** Stores {@code value} in an element if it is {@code expected}, atomically, and returns what it was. */
    public int atomicCAS(int[] array, int index, int expected, int value) {
        return Intrinsics.compareAndExchangeInt(array, index, expected, value);
    }

    /** Tells whether any lane of the subgroup votes true. */
    public boolean simdAny(boolean vote) {
        return subgroupAny(vote);
    }

    /** Tells whether every lane of the subgroup votes true. */
    public boolean simdAll(boolean vote) {
        return subgroupAll(vote);
    }

    /** Returns a bit for each lane of the subgroup that votes true. */
    public int simdBallot(boolean vote) {
        return subgroupBallot(vote);
    }

    /** Returns the sum over the subgroup. */
    public float simdSum(float value) {
        return subgroupSum(value);
    }

    /** Returns the value of the subgroup's first lane. */
    public float simdBroadcastFirst(float value) {
        return subgroupBroadcastFirst(value);
    }

    /** Returns the value of the lane {@code delta} above, or this lane's own if there is none. */
    public float simdShuffleDown(float value, int delta) {
        return subgroupShuffleDown(value, delta);
    }

    /** Stores the product of 8 rows of {@code a} and 8 columns of {@code b}, each {@code k} long. The lanes share the work. */
    public void matrixMultiply8x8(
            FloatArray a,
            int aBase,
            int aStride,
            FloatArray b,
            int bBase,
            int bStride,
            FloatArray c,
            int cBase,
            int cStride,
            int k) {
        int lanes = Math.min(Lanes.COUNT, Lanes.threads() - (Lanes.thread() - Lanes.lane()));
        for (int cell = Lanes.lane(); cell < TILE * TILE; cell += lanes) {
            int row = cell / TILE;
            int column = cell % TILE;
            float sum = 0;
            for (int i = 0; i < k; i++) {
                sum += a.get(aBase + row * aStride + i) * b.get(bBase + i * bStride + column);
            }
            c.set(cBase + row * cStride + column, sum);
        }
    }

    /** Returns a tile of zeros. Every lane holds the whole of such a tile. */
    public Matrix8x8Float simdgroupMatrixZero() {
        return new Matrix8x8Float();
    }

    /** Returns the tile whose rows start at {@code base}, {@code stride} elements apart. */
    public Matrix8x8Float simdgroupMatrixLoad(FloatArray array, int base, int stride) {
        Matrix8x8Float tile = new Matrix8x8Float();
        for (int cell = 0; cell < TILE * TILE; cell++) {
            tile.values[cell] = array.get(base + cell / TILE * stride + cell % TILE);
        }
        return tile;
    }

    /** Returns the tile whose rows start at {@code base}, {@code stride} elements apart. */
    public Matrix8x8Float simdgroupMatrixLoad(float[] array, int base, int stride) {
        Matrix8x8Float tile = new Matrix8x8Float();
        for (int cell = 0; cell < TILE * TILE; cell++) {
            tile.values[cell] = array[base + cell / TILE * stride + cell % TILE];
        }
        return tile;
    }

    /** Returns {@code a b + c}. */
    public Matrix8x8Float simdgroupMatrixMultiplyAccumulate(Matrix8x8Float a, Matrix8x8Float b, Matrix8x8Float c) {
        Matrix8x8Float result = new Matrix8x8Float();
        for (int cell = 0; cell < TILE * TILE; cell++) {
            float sum = c.values[cell];
            for (int i = 0; i < TILE; i++) {
                sum += a.get(cell / TILE, i) * b.get(i, cell % TILE);
            }
            result.values[cell] = sum;
        }
        return result;
    }

    /** Stores a tile in the rows that start at {@code base}, {@code stride} elements apart. */
    public void simdgroupMatrixStore(Matrix8x8Float tile, FloatArray array, int base, int stride) {
        for (int cell = 0; cell < TILE * TILE; cell++) {
            array.set(base + cell / TILE * stride + cell % TILE, tile.values[cell]);
        }
    }

    /** Returns what {@link #swizzleStoreFp16Stride32} stored. */
    public HalfFloat swizzleLoadFp16Stride32(HalfFloat[] tile, int row, int column, int stride) {
        return tile[Fragments.swizzled(row * stride + column, Short.BYTES, 4)];
    }

    /** Stores an element of a local tile whose 16-byte chunks are permuted to spread them over the banks. */
    public void swizzleStoreFp16Stride32(HalfFloat[] tile, int row, int column, int stride, HalfFloat value) {
        tile[Fragments.swizzled(row * stride + column, Short.BYTES, 4)] = value;
    }

    /** Returns what {@link #swizzleStoreFp16Stride16} stored. */
    public HalfFloat swizzleLoadFp16Stride16(HalfFloat[] tile, int row, int column, int stride) {
        return tile[Fragments.swizzled(row * stride + column, Short.BYTES, 3)];
    }

    /** Stores an element of a local tile whose 8-byte chunks are permuted to spread them over the banks. */
    public void swizzleStoreFp16Stride16(HalfFloat[] tile, int row, int column, int stride, HalfFloat value) {
        tile[Fragments.swizzled(row * stride + column, Short.BYTES, 3)] = value;
    }

    /** Returns what {@link #swizzleStoreInt8} stored. */
    public byte swizzleLoadInt8(byte[] tile, int row, int column, int stride) {
        return tile[Fragments.swizzled(row * stride + column, Byte.BYTES, 4)];
    }

    /** Stores an element of a local tile whose 16-byte chunks are permuted to spread them over the banks. */
    public void swizzleStoreInt8(byte[] tile, int row, int column, int stride, byte value) {
        tile[Fragments.swizzled(row * stride + column, Byte.BYTES, 4)] = value;
    }

    /** As {@link #swizzleStoreFp16Stride32}, for a tile that starts {@code byteOffset} into the array. */
    public void mmaStoreBSwizzled(HalfFloat[] tile, int row, int column, int stride, HalfFloat value, int byteOffset) {
        tile[byteOffset / Short.BYTES + Fragments.swizzled(row * stride + column, Short.BYTES, 4)] = value;
    }

    /** Returns a 16 by 8 tile of sums that all start at {@code value}. */
    public float[] mmaFragment(float value) {
        return new float[] {value, value, value, value};
    }

    /** Returns a 16 by 8 tile of sums that all start at {@code value}. */
    public int[] mmaFragmentInt(int value) {
        return new int[] {value, value, value, value};
    }

    /** Loads A, from 16 rows of {@code k} 16-bit floats, packed two to an int. */
    public HalfFloat[] mmaLoadA(int[] tile, int k) {
        return mmaLoadA(tile, k, 0);
    }

    /** As {@link #mmaLoadA(int[], int)}, for a tile that starts {@code byteOffset} into the array. */
    public HalfFloat[] mmaLoadA(int[] tile, int k, int byteOffset) {
        return Fragments.halves(Fragments.loadA(tile, k / 2, byteOffset / Integer.BYTES));
    }

    /** Loads A, from the 16 by 16 tile with its corner at {@code (row, column)} of a row-major matrix. */
    public HalfFloat[] mmaLoadA(HalfFloatArray matrix, int row, int column, int stride) {
        return Fragments.gatherA(matrix, row, column, stride);
    }

    /** Loads B, from 16 rows of eight 16-bit floats, packed two to an int. */
    public HalfFloat[] mmaLoadB(int[] tile, int k) {
        return mmaLoadB(tile, k, 0);
    }

    /** As {@link #mmaLoadB(int[], int)}, for a tile that starts {@code byteOffset} into the array. */
    public HalfFloat[] mmaLoadB(int[] tile, int k, int byteOffset) {
        return Fragments.halves(Fragments.loadB(tile, byteOffset / Integer.BYTES));
    }

    /** Loads B, from the 16 by 8 tile with its corner at {@code (row, column)} of a row-major matrix. */
    public HalfFloat[] mmaLoadB(HalfFloatArray matrix, int row, int column, int stride) {
        return Fragments.gatherB(matrix, row, column, stride);
    }

    /** Loads B, from 16 rows of eight halves that {@link #swizzleStoreFp16Stride32} stored. */
    public HalfFloat[] mmaLoadBSwizzled(HalfFloat[] tile, int k) {
        return mmaLoadBSwizzled(tile, k, 0);
    }

    /** As {@link #mmaLoadBSwizzled(HalfFloat[], int)}, for a tile that starts {@code byteOffset} into the array. */
    public HalfFloat[] mmaLoadBSwizzled(HalfFloat[] tile, int k, int byteOffset) {
        return Fragments.loadSwizzledB(tile, byteOffset / Short.BYTES);
    }

    /** Loads A, from 16 rows of {@code k} bytes, packed four to an int. */
    public byte[] mmaLoadAInt8(int[] tile, int k) {
        return Fragments.bytes(Fragments.loadA(tile, k / 4, 0));
    }

    /** Loads B, from 32 by 8 bytes. The int {@code (i / 2) * 4 + n / 2} holds (i, n), (i + 1, n), (i, n + 1) and (i + 1, n + 1). */
    public byte[] mmaLoadBInt8(int[] tile, int k) {
        return Fragments.bytes(Fragments.loadB(tile, 0));
    }

    /** As {@link #mmaLoadAInt8}, for 8-bit floats. */
    public byte[] mmaLoadAFP8(int[] tile, int k) {
        return mmaLoadAInt8(tile, k);
    }

    /** As {@link #mmaLoadBInt8}, for 8-bit floats. */
    public byte[] mmaLoadBFP8(int[] tile, int k) {
        return mmaLoadBInt8(tile, k);
    }

    /** Returns {@code a b + c} for halves. The order and precision of the additions depend on the device. */
    public float[] mma(HalfFloat[] a, HalfFloat[] b, float[] c, MMAShape shape) {
        return Fragments.multiply(Lanes.F16, a, b, c, shape);
    }

    /** Returns {@code a b + c} for bfloat16 values. The order and precision of the additions depend on the device. */
    public float[] mmaBF16(HalfFloat[] a, HalfFloat[] b, float[] c, MMAShape shape) {
        return Fragments.multiply(Lanes.BF16, a, b, c, shape);
    }

    /** Returns {@code a b + c} for E4M3 values. The order and precision of the additions depend on the device. */
    public float[] mmaFP8E4M3(byte[] a, byte[] b, float[] c, MMAShape shape) {
        return Fragments.multiply(Lanes.E4M3, a, b, c, shape);
    }

    /** Returns {@code a b + c} for E5M2 values. The order and precision of the additions depend on the device. */
    public float[] mmaFP8E5M2(byte[] a, byte[] b, float[] c, MMAShape shape) {
        return Fragments.multiply(Lanes.E5M2, a, b, c, shape);
    }

    /** Returns {@code a b + c} for signed bytes, exactly. */
    public int[] mmaInt8(byte[] a, byte[] b, int[] c, MMAShape shape) {
        return Fragments.multiply(a, b, c, shape);
    }

    /** Stores a tile of sums with its corner at {@code (row, column)} of a row-major matrix. */
    public void mmaStore(float[] sums, FloatArray matrix, int row, int column, int stride) {
        for (int i = 0; i < Fragments.SUMS; i++) {
            matrix.set(Fragments.place(i, row, column, stride), sums[i]);
        }
    }

    /** Stores a tile of sums with its corner at {@code (row, column)} of a row-major matrix. */
    public void mmaStoreInt(int[] sums, IntArray matrix, int row, int column, int stride) {
        for (int i = 0; i < Fragments.SUMS; i++) {
            matrix.set(Fragments.place(i, row, column, stride), sums[i]);
        }
    }

    /** Copies four bytes to a local array. Other threads may read them after {@link #asyncCopyWaitGroup} and a barrier. */
    public void asyncCopyToLocal(int[] tile, int index, HalfFloatArray source, int from) {
        tile[index] = Fragments.join(
                source.get(from).getHalfFloatValue(), source.get(from + 1).getHalfFloatValue());
    }

    /** Copies four bytes to a local array. Other threads may read them after {@link #asyncCopyWaitGroup} and a barrier. */
    public void asyncCopyToLocal(int[] tile, int index, FP8Array source, int from) {
        tile[index] =
                Fragments.join(source.get(from), source.get(from + 1), source.get(from + 2), source.get(from + 3));
    }

    /** Copies four bytes to a local array. Other threads may read them after {@link #asyncCopyWaitGroup} and a barrier. */
    public void asyncCopyToLocal(int[] tile, int index, ByteArray source, int from) {
        tile[index] =
                Fragments.join(source.get(from), source.get(from + 1), source.get(from + 2), source.get(from + 3));
    }

    /** Closes a group of copies. A copy is complete when it returns, so this does nothing. */
    public void asyncCopyCommit() {}

    /** Waits until at most {@code pending} groups of copies are under way, which is always so. */
    public void asyncCopyWaitGroup(int pending) {}
}
