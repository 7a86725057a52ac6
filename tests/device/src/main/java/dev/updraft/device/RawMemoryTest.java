package dev.updraft.device;

import static dev.updraft.device.Oracle.assertSameAsJvm;
import static dev.updraft.device.Oracle.assertSameExceptionClass;
import static dev.updraft.device.Oracle.assertThrowsLikeJvm;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static uk.ac.manchester.tornado.api.enums.DataTransferMode.EVERY_EXECUTION;
import static uk.ac.manchester.tornado.api.enums.DataTransferMode.FIRST_EXECUTION;

import dev.updraft.Updraft;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.VarHandle;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.FloatBuffer;
import java.nio.IntBuffer;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.TornadoExecutionPlan;
import uk.ac.manchester.tornado.api.annotations.Parallel;

/** Buffers, segments and var handles, on and off the heap. */
final class RawMemoryTest {
    private static final int BYTES = 2048;
    private static final VarHandle LONGS = MethodHandles.byteArrayViewVarHandle(long[].class, ByteOrder.BIG_ENDIAN);
    private static final ValueLayout.OfShort BIG_SHORT = ValueLayout.JAVA_SHORT.withOrder(ByteOrder.BIG_ENDIAN);

    private static byte[] noise() {
        byte[] bytes = new byte[BYTES];
        new Random(1).nextBytes(bytes);
        return bytes;
    }

    private static List<ByteBuffer> buffers() {
        return List.of(
                ByteBuffer.wrap(noise()),
                ByteBuffer.allocateDirect(BYTES).put(noise()).clear(),
                ByteBuffer.allocateDirect(BYTES + 1)
                        .slice(1, BYTES)
                        .put(noise())
                        .clear()
                        .order(ByteOrder.LITTLE_ENDIAN));
    }

    private static MemorySegment segment() {
        return Arena.ofAuto().allocate(BYTES, 8).copyFrom(MemorySegment.ofArray(noise()));
    }

    @Test
    void buffersAreReadAtAnyPlaceInEitherOrder() {
        for (ByteBuffer buffer : buffers()) {
            assertSameAsJvm(x -> buffer.getInt(4 * x) + (int) (buffer.getLong(8 * x) >> 20));
            assertSameAsJvm(x -> buffer.getShort(x) + buffer.getChar(3 * x) + buffer.get(x) + buffer.getInt(x));
        }
    }

    @Test
    void buffersAreWritten() {
        for (ByteBuffer buffer : buffers()) {
            Updraft.run(() -> {
                for (@Parallel int i = 0; i < 100; i++) {
                    buffer.putDouble(16 * i, i / 3.0).putShort(16 * i + 8, (short) -i);
                }
            });
            assertEquals(7 / 3.0, buffer.getDouble(16 * 7));
            assertEquals(-7, buffer.getShort(16 * 7 + 8));
            assertEquals(noise()[16 * 7 + 10], buffer.get(16 * 7 + 10));
        }
    }

    @Test
    void viewsAndSlicesShareTheirBuffersMemory() {
        for (ByteBuffer buffer : buffers()) {
            FloatBuffer floats = buffer.asFloatBuffer();
            Updraft.run(() -> {
                for (@Parallel int i = 0; i < floats.capacity(); i++) {
                    floats.put(i, i * 0.5f);
                }
            });
            assertEquals(4.5f, buffer.getFloat(36));
            assertSameAsJvm(x -> (int) floats.slice(x, 4).get(3));
        }
    }

    @Test
    void buffersMakeTheirOwnChecks() {
        ByteBuffer buffer = ByteBuffer.allocateDirect(16);
        ByteBuffer frozen = buffer.asReadOnlyBuffer();
        assertThrowsLikeJvm(buffer::getInt, 13);
        assertSameExceptionClass(x -> frozen.putInt(x, 1).capacity(), 0);
    }

    @Test
    void segmentsAreReadThroughAnyLayout() {
        for (MemorySegment segment : List.of(segment(), segment().asSlice(8).asReadOnly())) {
            assertSameAsJvm(x -> segment.getAtIndex(ValueLayout.JAVA_INT, x));
            assertSameAsJvm(x ->
                    segment.get(BIG_SHORT, 2L * x) + (int) segment.asSlice(x).get(ValueLayout.JAVA_LONG_UNALIGNED, 3));
        }
        MemorySegment onHeap =
                MemorySegment.ofArray(IntStream.range(0, 300).toArray()).asSlice(8);
        assertSameAsJvm(x -> onHeap.getAtIndex(ValueLayout.JAVA_INT, x));
    }

    private static void scale(MemorySegment numbers, float factor) {
        for (@Parallel long i = 0; i < numbers.byteSize() / 4; i++) {
            numbers.setAtIndex(ValueLayout.JAVA_FLOAT, i, factor * numbers.getAtIndex(ValueLayout.JAVA_FLOAT, i));
        }
    }

    @Test
    void aSegmentStaysOnTheDeviceLikeAnArray() throws Exception {
        try (Arena arena = Arena.ofConfined()) {
            MemorySegment numbers = arena.allocateFrom(ValueLayout.JAVA_FLOAT, 1, 2, 3);
            TaskGraph graph = new TaskGraph("g")
                    .transferToDevice(FIRST_EXECUTION, numbers)
                    .task("t", RawMemoryTest::scale, numbers, 2f)
                    .transferToHost(EVERY_EXECUTION, numbers);
            try (var plan = new TornadoExecutionPlan(graph.snapshot())) {
                plan.execute();
                plan.execute();
            }
            assertArrayEquals(new float[] {4, 8, 12}, numbers.toArray(ValueLayout.JAVA_FLOAT));
        }
    }

    private static void count(MemorySegment numbers, long first) {
        for (long offset = first; offset < numbers.byteSize() - 3; offset += 8) {
            numbers.set(ValueLayout.JAVA_INT, offset, (int) offset);
        }
    }

    @Test
    void aLoopMayStepThroughByteOffsets() {
        MemorySegment actual = segment();
        MemorySegment expected = segment();
        Updraft.run(first -> count(actual, first), 4L);
        count(expected, 4);
        assertEquals(-1, actual.mismatch(expected));
        assertThrows(IllegalArgumentException.class, () -> Updraft.run(first -> count(actual, first), 2L));
    }

    @Test
    void rangesAreCopiedToAndFromArrays() {
        MemorySegment segment = segment();
        ByteBuffer buffer = segment.asByteBuffer();
        assertSameAsJvm(x -> {
            byte[] bytes = new byte[9];
            short[] shorts = new short[4];
            buffer.get(x, bytes, 1, 8);
            MemorySegment.copy(segment, BIG_SHORT, 2L * x, shorts, 1, 3);
            return Arrays.hashCode(bytes) + Arrays.hashCode(shorts);
        });
        assertArrayEquals(
                segment.toArray(ValueLayout.JAVA_INT), Updraft.call(() -> segment.toArray(ValueLayout.JAVA_INT)));

        int[] numbers = IntStream.range(0, 50).toArray();
        Consumer<MemorySegment> write = to -> {
            to.asSlice(3, 700).fill((byte) 7);
            MemorySegment.copy(numbers, 2, to, ValueLayout.JAVA_INT, 8, 40);
        };
        MemorySegment expected = segment();
        write.accept(expected);
        expected.asByteBuffer().asIntBuffer().put(300, numbers);
        Updraft.run(write::accept, segment);
        IntBuffer ints = buffer.asIntBuffer();
        Updraft.run(() -> ints.put(300, numbers));
        assertEquals(-1, segment.mismatch(expected));
        Oracle.assertBailsOut(
                "wrong range", () -> MemorySegment.copy(numbers, 2, segment, ValueLayout.JAVA_INT, 8, 49));
    }

    @Test
    void segmentsMakeTheirOwnChecks() {
        MemorySegment segment = segment();
        MemorySegment frozen = segment.asReadOnly();
        assertSameExceptionClass(x -> segment.getAtIndex(ValueLayout.JAVA_INT, x), BYTES / 4);
        assertSameExceptionClass(x -> segment.getAtIndex(ValueLayout.JAVA_INT, (1L << 32) + x), 0);
        assertSameExceptionClass(x -> segment.get(ValueLayout.JAVA_INT, x), -4);
        assertSameExceptionClass(x -> segment.get(ValueLayout.JAVA_INT, x), 2);
        assertThrows(IllegalArgumentException.class, () -> Updraft.run(RawMemoryTest::scale, frozen, 2f));
    }

    @Test
    void aClosedArenaIsNotRead() {
        MemorySegment numbers;
        try (Arena arena = Arena.ofConfined()) {
            numbers = arena.allocate(64, 4);
            Updraft.run(RawMemoryTest::scale, numbers, 2f);
        }
        assertThrows(IllegalStateException.class, () -> Updraft.run(RawMemoryTest::scale, numbers, 2f));
    }

    @Test
    void aVarHandleViewsBytesAsLongs() {
        byte[] bytes = noise();
        assertSameAsJvm(x -> Long.hashCode((long) LONGS.get(bytes, 3 * x)));
        assertThrowsLikeJvm(x -> Long.hashCode((long) LONGS.get(bytes, x)), BYTES - 7);
    }
}
