package overheads;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import dev.updraft.Updraft;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.util.Locale;
import java.util.stream.LongStream;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.TornadoExecutionPlan;
import uk.ac.manchester.tornado.api.enums.DataTransferMode;
import uk.ac.manchester.tornado.api.exceptions.TornadoExecutionPlanException;
import uk.ac.manchester.tornado.api.types.arrays.ByteArray;

/** Counts the lines of a mapped file of any size, which goes to the device in each round. */
public final class MappedFile {
    private static final int ROUNDS = 5;

    private MappedFile() {}

    private static long lines(MemorySegment text) {
        return LongStream.range(0, text.byteSize())
                .parallel()
                .filter(at -> text.get(JAVA_BYTE, at) == '\n')
                .count();
    }

    /** Takes the file's name. The first round also compiles, and has the system map the pages. */
    public static void main(String[] args) throws IOException, TornadoExecutionPlanException {
        try (FileChannel file = FileChannel.open(Path.of(args[0]));
                Arena arena = Arena.ofShared()) {
            MemorySegment text = file.map(FileChannel.MapMode.READ_ONLY, 0, file.size(), arena);
            for (int round = 1; round <= ROUNDS; round++) {
                long start = System.nanoTime();
                long lines = Updraft.call(() -> lines(text));
                double nanos = System.nanoTime() - start;
                System.out.printf(
                        Locale.ROOT,
                        "round %d: %d lines in %.1f ms, %.1f GB/s%n",
                        round,
                        lines,
                        nanos / 1e6,
                        text.byteSize() / nanos);
            }
        }
        System.out.printf(Locale.ROOT, "the bus, from pinned memory: %.1f GB/s%n", busSpeed());
    }

    /** An off-heap array is pinned from its second upload on, and the device then copies it with no help from a core. */
    private static double busSpeed() throws TornadoExecutionPlanException {
        ByteArray bytes = new ByteArray(1 << 29);
        int[] last = new int[1];
        TaskGraph graph = new TaskGraph("bus")
                .transferToDevice(DataTransferMode.EVERY_EXECUTION, bytes)
                .task("read", () -> last[0] = bytes.get(bytes.getSize() - 1))
                .transferToHost(DataTransferMode.EVERY_EXECUTION, last);
        long fastest = Long.MAX_VALUE;
        try (var plan = new TornadoExecutionPlan(graph.snapshot())) {
            for (int round = 1; round <= ROUNDS; round++) {
                long start = System.nanoTime();
                plan.execute();
                fastest = Math.min(fastest, System.nanoTime() - start);
            }
        }
        return (double) bytes.getSize() / fastest;
    }
}
