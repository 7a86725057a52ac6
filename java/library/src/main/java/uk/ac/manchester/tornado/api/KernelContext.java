package uk.ac.manchester.tornado.api;

import dev.updraft.kernel.Intrinsics;
import uk.ac.manchester.tornado.api.types.HalfFloat;
import uk.ac.manchester.tornado.api.types.arrays.DoubleArray;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;
import uk.ac.manchester.tornado.api.types.arrays.LongArray;
import uk.ac.manchester.tornado.api.types.vectors.Half2;

/**
 * A thread's view of its grid. Pass a new instance as a task's argument and give the task a {@link WorkerGrid}: the
 * method then runs once in every thread. On the host every id and size is 0.
 */
public class KernelContext implements ExecutionContext {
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
}
