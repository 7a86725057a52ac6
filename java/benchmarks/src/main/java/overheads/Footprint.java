package overheads;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;

/** What the process holds after a collection. It is read from {@code /proc}, so it needs Linux. */
record Footprint(long residentMiB, long threads, long files) {
    static Footprint measure() throws IOException, InterruptedException {
        // Cleaners run after one collection, and what they release goes in the next.
        for (int collection = 0; collection < 2; collection++) {
            System.gc();
            Thread.sleep(200);
        }
        List<String> status = Files.readAllLines(Path.of("/proc/self/status"));
        try (Stream<Path> files = Files.list(Path.of("/proc/self/fd"))) {
            return new Footprint(field(status, "VmRSS:") / 1024, field(status, "Threads:"), files.count());
        }
    }

    private static long field(List<String> status, String name) {
        String line = status.stream()
                .filter(text -> text.startsWith(name))
                .findFirst()
                .orElseThrow();
        return Long.parseLong(line.replaceAll("\\D", ""));
    }
}
