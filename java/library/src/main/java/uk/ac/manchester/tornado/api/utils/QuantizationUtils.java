package uk.ac.manchester.tornado.api.utils;

import dev.updraft.subgroup.Fragments;
import uk.ac.manchester.tornado.api.types.arrays.Int8Array;

/** Dot products of 8-bit integers, four at a time. */
public class QuantizationUtils {
    /** Creates an instance, which has no use: every method is static. */
    public QuantizationUtils() {}

    /** Returns {@code sum} plus the dot product of the four elements that start at each offset. */
    public static int dp4a(Int8Array a, long offsetA, Int8Array b, long offsetB, int sum) {
        return dp4a_packed(wordAt(a, (int) offsetA), wordAt(b, (int) offsetB), sum);
    }

    /** Returns {@code sum} plus the dot product of the four elements that start at each offset. */
    public static int dp4a(Int8Array a, long offsetA, byte[] b, long offsetB, int sum) {
        int j = (int) offsetB;
        return dp4a_packed(wordAt(a, (int) offsetA), Fragments.join(b[j], b[j + 1], b[j + 2], b[j + 3]), sum);
    }

    private static int wordAt(Int8Array array, int i) {
        return Fragments.join(array.get(i), array.get(i + 1), array.get(i + 2), array.get(i + 3));
    }

    /** Returns {@code sum} plus the dot product of the four signed bytes in {@code a} and in {@code b}. */
    public static int dp4a_packed(int a, int b, int sum) {
        for (int shift = 0; shift < Integer.SIZE; shift += Byte.SIZE) {
            sum += (byte) (a >> shift) * (byte) (b >> shift);
        }
        return sum;
    }

    /** Returns an integer dot product, multiplied by the scales of its two operands. */
    public static float dequantizeFusedResult(int product, float scaleA, float scaleB) {
        return product * scaleA * scaleB;
    }
}
