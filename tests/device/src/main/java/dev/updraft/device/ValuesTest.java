package dev.updraft.device;

import static dev.updraft.device.PlanKernels.tabulate;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.updraft.Updraft;
import java.util.function.Supplier;
import org.junit.jupiter.api.Test;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;

/** {@code Updraft.call} gives what the call gives. */
class ValuesTest {
    private final int[] values = tabulate(5000, i -> i * 7 % 101);

    private record Range(int least, int most) {}

    private static long sum(int[] terms, int scale) {
        long sum = 0;
        for (@Parallel int i = 0; i < terms.length; i++) {
            sum += (long) terms[i] * scale;
        }
        return sum;
    }

    private static Range range(int[] terms) {
        int least = Integer.MAX_VALUE;
        int most = Integer.MIN_VALUE;
        for (int term : terms) {
            least = Math.min(least, term);
            most = Math.max(most, term);
        }
        return terms[0] < 0 ? null : new Range(least, most);
    }

    /** Also counts its calls, which a second attempt must not do twice. */
    private static float[] halves(int[] terms, int length, int[] calls) {
        calls[0]++;
        float[] halves = new float[length];
        for (@Parallel int i = 0; i < length; i++) {
            halves[i] = terms[i] / 2f;
        }
        return halves;
    }

    private static IntArray offHeap(int[] terms) {
        IntArray copy = new IntArray(terms.length);
        for (@Parallel int i = 0; i < terms.length; i++) {
            copy.set(i, terms[i]);
        }
        return copy;
    }

    @Test
    void aNumber() {
        for (int scale = 1; scale < 4; scale++) {
            assertEquals(sum(values, scale), Updraft.call(ValuesTest::sum, values, scale));
        }
        assertEquals(0.5, Updraft.call(() -> values[1] / 14.0));
        assertTrue(Updraft.call(() -> values[1] == 7));
    }

    @Test
    void aRecordOrNull() {
        assertEquals(new Range(0, 100), Updraft.call(() -> range(values)));
        assertNull(Updraft.call(ValuesTest::range, new int[] {-1}));
    }

    @Test
    void theValueOfAClassThatIsNoLambda() {
        assertEquals(7, Updraft.call(new Supplier<Integer>() {
            @Override
            public Integer get() {
                return values[1];
            }
        }));
    }

    @Test
    void aNewArrayOfAnyLength() {
        int[] calls = new int[1];
        for (int length : new int[] {10, 5000, 4999, 0, 3000}) {
            assertArrayEquals(
                    halves(values, length, new int[1]), Updraft.call(ValuesTest::halves, values, length, calls));
        }
        assertEquals(5, calls[0]);
        assertArrayEquals(values, Updraft.call(ValuesTest::offHeap, values).toHeapArray());
    }

    @Test
    void anExceptionInsteadOfAValue() {
        assertThrows(ArithmeticException.class, () -> Updraft.call(() -> 1 / values[0]));
    }
}
