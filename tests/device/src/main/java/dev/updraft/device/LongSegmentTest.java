package dev.updraft.device;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_LONG_UNALIGNED;
import static java.nio.file.StandardOpenOption.CREATE_NEW;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.SPARSE;
import static java.nio.file.StandardOpenOption.WRITE;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.updraft.Updraft;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.util.Arrays;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import uk.ac.manchester.tornado.api.TornadoExecutionPlan;
import uk.ac.manchester.tornado.api.annotations.Parallel;

/** A segment may have more elements than an {@code int} can count. */
class LongSegmentTest {
    private static final long BYTES = (1L << 31) + 1001;

    /** Some of the numbers at these offsets lie across the places where the compiler cuts a segment. */
    private final long[] marks = {0, (1L << 30) - 3, (1L << 30) + 8, (1L << 31) - 7, (1L << 31) + 1, BYTES - 8};

    private static long scan(MemorySegment file, long[] offsets, long[] found) {
        for (@Parallel int i = 0; i < offsets.length; i++) {
            found[i] = file.get(JAVA_LONG_UNALIGNED, offsets[i]);
        }
        long sum = 0;
        for (@Parallel long at = 0; at < file.byteSize(); at++) {
            sum += at * file.get(JAVA_BYTE, at);
        }
        return sum;
    }

    @Test
    void aMappedFileIsReadToItsEnd(@TempDir Path folder) throws IOException {
        Oracle.assumeCompiled();
        assumeTrue(TornadoExecutionPlan.DEFAULT_DEVICE.getMaxGlobalMemory() > 2 * BYTES);
        try (FileChannel channel = FileChannel.open(folder.resolve("sparse"), CREATE_NEW, SPARSE, READ, WRITE);
                Arena arena = Arena.ofConfined()) {
            MemorySegment file = channel.map(FileChannel.MapMode.READ_WRITE, 0, BYTES, arena);
            long[] numbers = Arrays.stream(marks)
                    .map(mark -> ~mark * 0x9e3779b97f4a7c15L)
                    .toArray();
            long sum = 0;
            for (int i = 0; i < marks.length; i++) {
                file.set(JAVA_LONG_UNALIGNED, marks[i], numbers[i]);
                for (long at = marks[i]; at < marks[i] + Long.BYTES; at++) {
                    sum += at * file.get(JAVA_BYTE, at);
                }
            }
            long[] found = new long[marks.length];
            try (var _ = Updraft.keep(file)) {
                assertEquals(sum, Updraft.call(LongSegmentTest::scan, file, marks, found));
                assertArrayEquals(numbers, found);
                marks[2] = BYTES - 7;
                assertThrows(
                        IndexOutOfBoundsException.class, () -> Updraft.call(LongSegmentTest::scan, file, marks, found));
            }
        }
    }
}
