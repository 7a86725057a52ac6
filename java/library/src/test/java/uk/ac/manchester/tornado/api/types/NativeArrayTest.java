package uk.ac.manchester.tornado.api.types;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.FloatBuffer;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import uk.ac.manchester.tornado.api.types.arrays.ByteArray;
import uk.ac.manchester.tornado.api.types.arrays.DoubleArray;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;
import uk.ac.manchester.tornado.api.types.arrays.TornadoNativeArray;

class NativeArrayTest {
    @ParameterizedTest
    @ValueSource(ints = {0, 1, 63, 100_000})
    void elementZeroIsAlignedAndTheHeaderHoldsTheLength(int length) {
        var array = new DoubleArray(length);
        assertEquals(0, array.getSegment().address() % 256);
        assertEquals(length, array.getSegmentWithHeader().get(ValueLayout.JAVA_INT, 0));
        assertEquals(16 + 8L * length, array.getSegmentWithHeader().byteSize());
        assertArrayEquals(new double[length], array.toHeapArray());
    }

    @ParameterizedTest
    @ValueSource(ints = {-1, -4, 3, Integer.MAX_VALUE, Integer.MIN_VALUE})
    void anIndexOutsideTheArrayNeverReachesTheHeader(int index) {
        var array = new IntArray(3);
        var failure = assertThrows(IndexOutOfBoundsException.class, () -> array.set(index, 1));
        assertEquals("Index " + index + " out of bounds for length 3", failure.getMessage());
    }

    @Test
    void slicesAndConcatenationsAreCopies() {
        var array = IntArray.fromElements(1, 2, 3, 4);
        IntArray joined = IntArray.concat(array.slice(1, 2), new IntArray(0), array);
        array.clear();
        assertArrayEquals(new int[] {2, 3, 1, 2, 3, 4}, joined.toHeapArray());
        assertThrows(IllegalArgumentException.class, () -> array.slice(2, Integer.MAX_VALUE));
    }

    @Test
    void aShallowArraySharesWhatFollowsTheHeader() {
        MemorySegment segment = Arena.ofAuto().allocate(TornadoNativeArray.ARRAY_HEADER + 8, 8);
        FloatArray.fromSegmentShallow(segment).set(1, 2.5f);
        assertEquals(2, segment.get(ValueLayout.JAVA_INT, 0));
        assertEquals(2.5f, segment.get(ValueLayout.JAVA_FLOAT, TornadoNativeArray.ARRAY_HEADER + 4));
    }

    @Test
    void aWrappedBufferIsSharedFromItsPosition() {
        FloatBuffer buffer =
                ByteBuffer.allocateDirect(16).order(ByteOrder.nativeOrder()).asFloatBuffer();
        FloatArray array = FloatArray.wrap(buffer.position(1));
        array.set(0, 7);
        assertEquals(3, array.getSize());
        assertEquals(7, buffer.get(1));
        assertThrows(UnsupportedOperationException.class, array::getSegmentWithHeader);
    }

    @Test
    void memoryThatADeviceCannotUseIsRefusedWithTheCause() {
        MemorySegment memory = Arena.ofAuto().allocate(32, 8);
        assertRefused("whole number", () -> FloatArray.wrap(memory.asSlice(0, 7)));
        assertRefused("multiple of that size", () -> FloatArray.wrap(memory.asSlice(2, 8)));
        assertRefused("no room", () -> FloatArray.fromSegmentShallow(memory.asSlice(0, 8)));
        assertRefused("Java heap", () -> FloatArray.wrap(MemorySegment.ofArray(new float[2])));
        assertRefused(
                "BIG_ENDIAN", () -> FloatArray.wrap(ByteBuffer.allocateDirect(8).asFloatBuffer()));
        assertRefused("too long", () -> ByteArray.wrap(memory.reinterpret(1L << 31)));
    }

    @Test
    void halvesInBytesAreLittleEndianAndEvenlyPlaced() {
        var bytes = new ByteArray(4);
        bytes.setHalfFloat(2, new HalfFloat((short) 0xBC81));
        assertArrayEquals(new byte[] {0, 0, (byte) 0x81, (byte) 0xBC}, bytes.toHeapArray());
        assertEquals((short) 0xBC81, bytes.getHalfFloat(2).getHalfFloatValue());
        assertRefused("even", () -> bytes.getHalfFloat(1));
    }

    private static void assertRefused(String cause, Runnable action) {
        String message =
                assertThrows(IllegalArgumentException.class, action::run).getMessage();
        assertTrue(message.contains(cause), message);
    }
}
