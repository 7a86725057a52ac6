package dev.updraft.device;

import static dev.updraft.device.Oracle.assertSameAsJvm;

import java.util.Arrays;
import java.util.Objects;
import org.junit.jupiter.api.Test;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;

/** Each thread has its own copy of an array that a kernel creates, whichever way the threads branch. */
final class LocalArraysTest {
    @Test
    void arraysMayBeSwappedClonedAndSizedByACapture() {
        int length = Integer.parseInt("40");
        assertSameAsJvm(x -> {
            int[] from = new int[length];
            Arrays.fill(from, x);
            int[] to = from.clone();
            for (int k = 0; k < x % 5; k++) {
                to[k] = from[k + 1] + from[0] + 1;
                int[] swapped = from;
                from = to;
                to = swapped;
            }
            IntArray offHeap = new IntArray(3);
            offHeap.set(x % 3, Arrays.copyOfRange(to, 1, 4)[x % 2]);
            return from[x % 4] + offHeap.get(1);
        });
    }

    @Test
    void theHelpersOfArraysWork() {
        assertSameAsJvm(x -> {
            int[] keys = new int[12];
            float[] weights = new float[9];
            Arrays.setAll(keys, k -> (x + 3) * (k + 5) % 23);
            for (int k = 0; k < weights.length; k++) {
                weights[k] = k == x % 11 ? Float.NaN : (keys[k] - 10) * (k == 4 ? 0f : 1f);
            }
            int[] unsorted = keys.clone();
            Arrays.sort(keys, 1, 12);
            Arrays.sort(weights);
            return Arrays.hashCode(keys)
                    + Arrays.hashCode(weights)
                    + Arrays.binarySearch(keys, 1, 12, 7)
                    + Arrays.mismatch(keys, unsorted)
                    + Arrays.compare(keys, unsorted)
                    + (Arrays.equals(keys, unsorted) ? 1 : 0)
                    + Objects.hash(x, 2L, null);
        });
    }
}
