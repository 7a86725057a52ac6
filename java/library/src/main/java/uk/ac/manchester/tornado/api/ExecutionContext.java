package uk.ac.manchester.tornado.api;

import uk.ac.manchester.tornado.api.types.HalfFloat;
import uk.ac.manchester.tornado.api.types.arrays.DoubleArray;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;
import uk.ac.manchester.tornado.api.types.arrays.LongArray;
import uk.ac.manchester.tornado.api.types.vectors.Half2;

/** What the threads of a kernel use to work together. Arrays that a work-group shares need a length that is known when the kernel is compiled, such as a constant or a scalar argument. */
public interface ExecutionContext {
    /** Waits for the work-group, and makes its writes to shared arrays visible to it. */
    void localBarrier();

    /** Waits for the work-group, not the whole grid, and makes its writes to all arrays visible to it. */
    void globalBarrier();

    /** Returns an array that the work-group shares. Its elements are unspecified until they are written. */
    int[] allocateIntLocalArray(int length);

    /** Returns an array that the work-group shares. Its elements are unspecified until they are written. */
    long[] allocateLongLocalArray(int length);

    /** Returns an array that the work-group shares. Its elements are unspecified until they are written. */
    float[] allocateFloatLocalArray(int length);

    /** Returns an array that the work-group shares. Its elements are unspecified until they are written. */
    double[] allocateDoubleLocalArray(int length);

    /** Returns an array that the work-group shares. Its elements are unspecified until they are written. */
    byte[] allocateByteLocalArray(int length);

    /** Returns an array that the work-group shares. Its elements are unspecified until they are written. */
    HalfFloat[] allocateHalfFloatLocalArray(int length);

    /** Returns an array that the work-group shares. Its elements are unspecified until they are written. */
    Half2[] allocateHalf2LocalArray(int length);

    /** Adds to an element atomically, device-wide. */
    void atomicAdd(IntArray array, int index, int value);

    /** Adds to an element atomically, device-wide. */
    void atomicAdd(int[] array, int index, int value);

    /** Adds to an element atomically, device-wide. */
    void atomicAdd(LongArray array, int index, long value);

    /** Adds to an element atomically, device-wide. */
    void atomicAdd(FloatArray array, int index, float value);

    /** Adds to an element atomically, device-wide. */
    void atomicAdd(DoubleArray array, int index, double value);
}
