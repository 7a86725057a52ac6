package dev.updraft.device;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.util.Random;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;

/** Nests that change a matrix in place run in order if two trips meet at an element, and only then. */
class InPlaceTest {
    private static final int N = 37;

    @BeforeAll
    static void compiled() {
        Oracle.assumeCompiled();
    }

    @Test
    void swappingEveryPairTwiceRunsInOrder() {
        assertSameAsJvm(true, a -> {
            for (@Parallel int i = 0; i < N; i++) {
                for (@Parallel int j = 0; j < N; j++) {
                    swap(a, i * N + j, j * N + i);
                }
            }
        });
    }

    @Test
    void swappingOneTriangleWithTheOtherStaysParallel() {
        assertSameAsJvm(false, a -> {
            for (@Parallel int i = 0; i < N; i++) {
                for (@Parallel int j = i + 1; j < N; j++) {
                    swap(a, i * N + j, j * N + i);
                }
            }
        });
    }

    @ParameterizedTest
    @ValueSource(ints = {N, N - 1})
    void rowsRunInOrderIfThePitchIsLessThanTheirWidth(int pitch) {
        assertSameAsJvm(pitch < N, a -> {
            for (@Parallel int i = 0; i < N; i++) {
                for (@Parallel int j = 0; j < N; j++) {
                    a[i * pitch + j] = a[i * pitch + j] * 3 + i;
                }
            }
        });
    }

    @Test
    void theCellsOfOneColourStayParallel() {
        assertSameAsJvm(false, a -> {
            for (int colour = 0; colour < 2; colour++) {
                for (@Parallel int i = 1; i < N - 1; i++) {
                    for (@Parallel int j = 1 + (i + colour) % 2; j < N - 1; j += 2) {
                        a[i * N + j] = a[(i - 1) * N + j] + a[(i + 1) * N + j] + a[i * N + j - 1];
                    }
                }
            }
        });
    }

    @Test
    void viewsOfOneSegmentThatAreShiftedRunInOrder() {
        MemorySegment memory = Arena.ofAuto()
                .allocateFrom(ValueLayout.JAVA_INT, IntStream.rangeClosed(0, N).toArray());
        IntArray from = IntArray.wrap(memory.asSlice(0, N * Integer.BYTES));
        IntArray to = IntArray.wrap(memory.asSlice(Integer.BYTES));
        Oracle.onDevice(
                () -> {
                    for (@Parallel int i = 0; i < N; i++) {
                        to.set(i, from.get(i));
                    }
                },
                from,
                to);
        assertArrayEquals(new int[N + 1], memory.toArray(ValueLayout.JAVA_INT));
    }

    private static void swap(int[] a, int first, int second) {
        int old = a[first];
        a[first] = a[second];
        a[second] = old + 1;
    }

    private static void assertSameAsJvm(boolean inOrder, Consumer<int[]> kernel) {
        int[] actual = new Random(1).ints(N * N).toArray();
        int[] expected = actual.clone();
        kernel.accept(expected);
        String notices = Console.during(() -> Oracle.onDevice(() -> kernel.accept(actual), actual))
                .err();
        assertArrayEquals(expected, actual);
        assertEquals(inOrder, notices.contains("runs in order"), notices);
    }
}
