package overheads;

import static uk.ac.manchester.tornado.api.enums.TornadoVMBackendType.CUDA;

import java.io.BufferedReader;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.stream.Stream;
import uk.ac.manchester.tornado.api.runtime.TornadoRuntimeProvider;

/**
 * What the process holds after a collection. It is read from {@code /proc}, so it needs Linux.
 *
 * @param gpuMiB the memory in use on all NVIDIA GPUs by any process, or 0 if the default device is not one of them
 */
record Footprint(long residentMiB, long gpuMiB, long threads, long files) {
    static Footprint measure() throws IOException, InterruptedException {
        // Cleaners run after one collection, and what they release goes in the next.
        for (int collection = 0; collection < 2; collection++) {
            System.gc();
            Thread.sleep(200);
        }
        long gpuMiB = TornadoRuntimeProvider.getTornadoRuntime().getBackendType(0) == CUDA ? askNvidia() : 0;
        try (Stream<Path> files = Files.list(Path.of("/proc/self/fd"))) {
            return new Footprint(status("VmRSS:") / 1024, gpuMiB, status("Threads:"), files.count());
        }
    }

    private static long askNvidia() throws IOException, InterruptedException {
        Process tool = new ProcessBuilder("nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader,nounits")
                .redirectErrorStream(true)
                .start();
        tool.getOutputStream().close();
        try (BufferedReader output = tool.inputReader()) {
            return output.lines()
                    .mapToLong(line -> Long.parseLong(line.strip()))
                    .sum();
        } finally {
            tool.waitFor();
        }
    }

    /** Makes the present resident size the peak, and returns it. */
    static long resetPeakMiB() throws IOException {
        Files.writeString(Path.of("/proc/self/clear_refs"), "5");
        return peakMiB();
    }

    static long peakMiB() throws IOException {
        return status("VmHWM:") / 1024;
    }

    private static long status(String name) throws IOException {
        String line = Files.readAllLines(Path.of("/proc/self/status")).stream()
                .filter(text -> text.startsWith(name))
                .findFirst()
                .orElseThrow();
        return Long.parseLong(line.replaceAll("\\D", ""));
    }
}
