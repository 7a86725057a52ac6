package yardstick;

import java.util.Arrays;
import java.util.stream.IntStream;
import uk.ac.manchester.tornado.api.types.arrays.ByteArray;
import uk.ac.manchester.tornado.api.types.arrays.DoubleArray;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;
import uk.ac.manchester.tornado.api.types.matrix.Matrix2DFloat;

/** Marks outputs with values that no workload produces: NaN, or -1 for integers. */
final class Poison {
    private Poison() {}

    static void apply(Object output) {
        switch (output) {
            case FloatArray a -> a.init(Float.NaN);
            case DoubleArray a -> a.init(Double.NaN);
            case IntArray a -> a.init(-1);
            case ByteArray a -> a.init((byte) -1);
            case Matrix2DFloat m -> m.fill(Float.NaN);
            case float[] a -> Arrays.fill(a, Float.NaN);
            case float[][] rows -> Arrays.stream(rows).forEach(Poison::apply);
            default -> throw new IllegalArgumentException("unsupported output: " + output.getClass());
        }
    }

    static boolean remains(Object output) {
        return switch (output) {
            case FloatArray a -> indices(a.getSize()).anyMatch(i -> Float.isNaN(a.get(i)));
            case DoubleArray a -> indices(a.getSize()).anyMatch(i -> Double.isNaN(a.get(i)));
            case IntArray a -> indices(a.getSize()).anyMatch(i -> a.get(i) == -1);
            case ByteArray a -> indices(a.getSize()).anyMatch(i -> a.get(i) == -1);
            case Matrix2DFloat m ->
                indices(m.getNumRows() * m.getNumColumns())
                        .anyMatch(i -> Float.isNaN(m.get(i / m.getNumColumns(), i % m.getNumColumns())));
            case float[] a -> indices(a.length).anyMatch(i -> Float.isNaN(a[i]));
            case float[][] rows -> Arrays.stream(rows).anyMatch(Poison::remains);
            default -> throw new IllegalArgumentException("unsupported output: " + output.getClass());
        };
    }

    private static IntStream indices(int count) {
        return IntStream.range(0, count).parallel();
    }
}
