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
    public static void main(String[] args) throws IOException {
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
    }
}
