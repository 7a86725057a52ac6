package dev.updraft.observe;

import dev.updraft.config.Flags;
import dev.updraft.engine.Event;
import dev.updraft.engine.Log;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * The process's timeline, in the Trace Event Format that Perfetto opens. Each write replaces the closing bracket, so
 * the file is whole at every moment and needs no shutdown hook.
 */
public final class Timeline {
    /** The file that TornadoVM's flags write unless they name another. */
    public static final String DEFAULT_FILE = "chrome.json";

    private static final String END = "\n]\n";
    private static final double NANOS_PER_MICRO = 1e3;

    private static @Nullable String started;
    private static @Nullable String broken;

    private Timeline() {}

    /** Returns the timeline's file, or null if none is wanted. */
    public static @Nullable String file() {
        String file = Flags.path("updraft.timeline");
        if (file == null && Flags.isOn("tornado.chrome.event.tracer.enabled", false)) {
            return Objects.requireNonNullElse(Flags.path("tornado.chrome.event.tracer.filename"), DEFAULT_FILE);
        }
        return file;
    }

    /** Records a span of the current thread between two {@link System#nanoTime()} values, if there is a timeline. */
    public static void span(String name, String category, long start, long end, Map<String, ?> details) {
        String file = file();
        if (file != null) {
            append(file, entry(name, category, 0, start, end - start, details));
        }
    }

    /** Records events, whose clock is taken to have shown the first one's start at {@code start}. */
    static void record(String file, List<Subject> graphs, List<Event> events, long start) {
        long shift = start - events.stream().mapToLong(Event::start).min().orElse(0);
        List<String> entries = events.stream()
                .map(event -> {
                    Subject graph = graphs.get(event.graph());
                    String kind = event.kind().name().toLowerCase(Locale.ROOT);
                    Map<String, ?> details = Map.of(
                            "device", graph.deviceNameOf(event), "method", event.label(), "bytes", event.bytes());
                    // Transfers and kernels overlap without nesting, so each kind has its own track.
                    int track = List.of(Event.Kind.values()).indexOf(event.kind()) + 1;
                    String name = kind + " " + graph.ownerOf(event);
                    return entry(name, kind, track, event.start() + shift, event.duration(), details);
                })
                .toList();
        if (!entries.isEmpty()) {
            append(file, String.join(",\n", entries));
        }
    }

    private static String entry(
            String name, String category, int track, long start, long duration, Map<String, ?> details) {
        return Json.compact(Map.of(
                "name",
                String.valueOf(name),
                "cat",
                category,
                "ph",
                "X",
                "pid",
                Thread.currentThread().threadId(),
                "tid",
                track,
                "ts",
                (double) start / NANOS_PER_MICRO,
                "dur",
                (double) duration / NANOS_PER_MICRO,
                "args",
                details));
    }

    private static synchronized void append(String file, String entries) {
        if (file.equals(broken)) {
            return;
        }
        try (RandomAccessFile out = new RandomAccessFile(file, "rw")) {
            boolean first = !file.equals(started) || out.length() < END.length();
            out.setLength(first ? 0 : out.length());
            out.seek(first ? 0 : out.length() - END.length());
            out.write(((first ? "[\n" : ",\n") + entries + END).getBytes(StandardCharsets.UTF_8));
            started = file;
        } catch (IOException e) {
            broken = file;
            Log.notice("The timeline cannot be written: " + e.getMessage());
        }
    }
}
