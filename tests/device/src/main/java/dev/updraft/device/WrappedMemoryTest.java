package dev.updraft.device;

import static dev.updraft.device.PlanKernels.planOf;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static uk.ac.manchester.tornado.api.enums.DataTransferMode.EVERY_EXECUTION;
import static uk.ac.manchester.tornado.api.enums.DataTransferMode.UNDER_DEMAND;

import dev.updraft.Updraft;
import java.lang.foreign.Arena;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.TornadoExecutionPlan;
import uk.ac.manchester.tornado.api.exceptions.TornadoRuntimeException;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;

/** Arrays over memory that has no header: mapped files, direct buffers and parts of other arrays. */
class WrappedMemoryTest {
    private final IntArray ones = IntArray.fromElements(1, 1);

    @Test
    void aMappedFileIsReadInPlaceAndNeverWritten(@TempDir Path folder) throws Exception {
        byte[] bytes = ByteBuffer.allocate(8)
                .order(ByteOrder.nativeOrder())
                .putInt(5)
                .putInt(6)
                .array();
        Path file = Files.write(folder.resolve("ints"), bytes);
        try (var channel = FileChannel.open(file);
                var arena = Arena.ofConfined()) {
            IntArray mapped = IntArray.wrap(channel.map(FileChannel.MapMode.READ_ONLY, 0, bytes.length, arena));
            Updraft.run(PlanKernels::accumulate, mapped, ones);
            assertArrayEquals(new int[] {6, 7}, ones.toHeapArray());
            // The JVM device makes the store itself, and its exception differs between JDKs.
            boolean onJvm = TornadoExecutionPlan.DEFAULT_DEVICE.equals(Updraft.jvmDevice());
            Class<? extends RuntimeException> refusal = onJvm ? RuntimeException.class : TornadoRuntimeException.class;
            String message = assertThrows(refusal, () -> Updraft.run(PlanKernels::accumulate, ones, mapped))
                    .getMessage();
            assertTrue(message.contains("read-only"), message);
        }
    }

    @Test
    void aDirectBufferReceivesResults() {
        ByteBuffer buffer = ByteBuffer.allocateDirect(8).order(ByteOrder.nativeOrder());
        Updraft.run(PlanKernels::affine, ones, IntArray.wrap(buffer.asIntBuffer()), 4);
        assertEquals(5, buffer.getInt(4));
    }

    @Test
    void aWriteThroughAViewComesBackWithTheWholeArray() throws Exception {
        for (int mode : new int[] {EVERY_EXECUTION, UNDER_DEMAND}) {
            IntArray whole = new IntArray(4);
            IntArray middle = IntArray.wrap(whole.getSegment().asSlice(Integer.BYTES, 2 * Integer.BYTES));
            TaskGraph graph = new TaskGraph("g")
                    .task("write", PlanKernels::accumulate, ones, middle)
                    .task("read", PlanKernels::accumulate, whole, new IntArray(4))
                    .transferToHost(mode, whole);
            try (var plan = planOf(graph)) {
                var result = plan.execute();
                if (mode == UNDER_DEMAND) {
                    result.transferToHost(whole);
                }
                assertArrayEquals(new int[] {0, 1, 1, 0}, whole.toHeapArray());
            }
        }
    }
}
