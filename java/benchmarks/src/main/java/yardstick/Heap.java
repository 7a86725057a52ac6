package yardstick;

import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import uk.ac.manchester.tornado.api.types.arrays.ByteArray;
import uk.ac.manchester.tornado.api.types.arrays.DoubleArray;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;

/**
 * Heap copies of a workload's arrays, so that {@code --jvm} times do not depend on whose array classes are in use.
 * Arrays from {@code out} are copied back for checking.
 */
public final class Heap {
    private final List<Runnable> copies = new ArrayList<>();

    Heap() {}

    public float[] in(FloatArray array) {
        return array.toHeapArray();
    }

    public double[] in(DoubleArray array) {
        return array.toHeapArray();
    }

    public int[] in(IntArray array) {
        return array.toHeapArray();
    }

    public byte[] in(ByteArray array) {
        return array.toHeapArray();
    }

    public float[] out(FloatArray array) {
        float[] copy = in(array);
        copies.add(() -> IntStream.range(0, copy.length).forEach(i -> array.set(i, copy[i])));
        return copy;
    }

    public double[] out(DoubleArray array) {
        double[] copy = in(array);
        copies.add(() -> IntStream.range(0, copy.length).forEach(i -> array.set(i, copy[i])));
        return copy;
    }

    public int[] out(IntArray array) {
        int[] copy = in(array);
        copies.add(() -> IntStream.range(0, copy.length).forEach(i -> array.set(i, copy[i])));
        return copy;
    }

    public byte[] out(ByteArray array) {
        byte[] copy = in(array);
        copies.add(() -> IntStream.range(0, copy.length).forEach(i -> array.set(i, copy[i])));
        return copy;
    }

    void copyBack() {
        copies.forEach(Runnable::run);
    }
}
