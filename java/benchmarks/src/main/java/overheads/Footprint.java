package overheads;

import static uk.ac.manchester.tornado.api.enums.TornadoVMBackendType.CUDA;

import java.io.BufferedReader;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;
import uk.ac.manchester.tornado.api.runtime.TornadoRuntimeProvider;

/**
 * What the process holds after a collection. It is read from {@code /proc}, so it needs Linux.
 *
 * @param gpuMiB what the process has on NVIDIA GPUs, or 0 if the default device is not one of them
 */
record Footprint(long residentMiB, long gpuMiB, long threads, long files) {
    static Footprint measure() throws IOException, InterruptedException {
        // Cleaners run after one collection, and what they release goes in the next.
        for (int collection = 0; collection < 2; collection++) {
            System.gc();
            Thread.sleep(200);
        }
        long gpuMiB = TornadoRuntimeProvider.getTornadoRuntime().getBackendType(0) == CUDA
                ? gpuMiB("" + ProcessHandle.current().pid())
                : 0;
        try (Stream<Path> files = Files.list(Path.of("/proc/self/fd"))) {
            return new Footprint(status("VmRSS:") / 1024, gpuMiB, status("Threads:"), files.count());
        }
    }

    /** In some containers the driver knows the process by another id. The memory of all processes then counts. */
    private static long gpuMiB(String processId) throws IOException, InterruptedException {
        List<String> own = askNvidia("--query-compute-apps=pid,used_memory").stream()
                .filter(line -> line.matches(processId + ", \\d+"))
                .map(line -> line.substring(line.indexOf(' ') + 1))
                .toList();
        List<String> sizes = own.isEmpty() ? askNvidia("--query-gpu=memory.used") : own;
        return sizes.stream().mapToLong(Long::parseLong).sum();
    }

    private static List<String> askNvidia(String query) throws IOException, InterruptedException {
        Process tool = new ProcessBuilder("nvidia-smi", query, "--format=csv,noheader,nounits")
                .redirectErrorStream(true)
                .start();
        tool.getOutputStream().close();
        try (BufferedReader output = tool.inputReader()) {
            return output.lines().map(String::strip).toList();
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
