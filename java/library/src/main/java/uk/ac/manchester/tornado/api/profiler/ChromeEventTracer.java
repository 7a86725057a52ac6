package uk.ac.manchester.tornado.api.profiler;

import dev.updraft.observe.Timeline;
import java.util.Map;

/**
 * Adds the application's own spans to the timeline that {@code -Dupdraft.timeline=FILE} writes, in the Trace Event
 * Format that Perfetto opens. Times are {@link System#nanoTime()} values. With no timeline, nothing is recorded.
 */
public class ChromeEventTracer {
    /** The property that names the file when the timeline is switched on by the other property. */
    public static final String CHROME_EVENT_TRACER_FILENAME_KEY = "tornado.chrome.event.tracer.filename";

    /** The value of {@link #CHROME_EVENT_TRACER_FILENAME_KEY}, or {@code chrome.json}. */
    public static final String CHROME_EVENT_TRACER_FILENAME =
            System.getProperty(CHROME_EVENT_TRACER_FILENAME_KEY, Timeline.DEFAULT_FILE);

    /** The property that switches the timeline on. */
    public static final String CHROME_EVENT_TRACER_ENABLED_KEY = "tornado.chrome.event.tracer.enabled";

    /** Creates an instance, which has no state. */
    public ChromeEventTracer() {}

    /** Returns an instance, which has no state. */
    public static ChromeEventTracer create() {
        return new ChromeEventTracer();
    }

    /** Returns the name of the timeline's file. */
    public static String getChromeEventTracerFileName() {
        String file = Timeline.file();
        return file == null ? CHROME_EVENT_TRACER_FILENAME : file;
    }

    /** Tells whether a timeline is being written. */
    public static boolean isChromeEventTracerEnabled() {
        return isEnabled();
    }

    /** Tells whether a timeline is being written. */
    public static boolean isEnabled() {
        return Timeline.file() != null;
    }

    /** Records a copy to the device. */
    public static void enqueueWriteIfEnabled(String tag, long bytes, long start, long end) {
        Timeline.span(tag, "upload", start, end, Map.of("bytes", bytes));
    }

    /** Records a copy to the host. */
    public static void enqueueReadIfEnabled(String tag, long bytes, long start, long end) {
        Timeline.span(tag, "download", start, end, Map.of("bytes", bytes));
    }

    /** Records a kernel. */
    public static void enqueueNDRangeKernelIfEnabled(String tag, long start, long end) {
        Timeline.span(tag, "launch", start, end, Map.of());
    }

    /** Records a task. */
    public static void enqueueTaskIfEnabled(String tag, long start, long end) {
        Timeline.span(tag, "task", start, end, Map.of());
    }

    /** Runs an action, and records how long it took. */
    public static void trace(String tag, Runnable action) {
        long start = System.nanoTime();
        try {
            action.run();
        } finally {
            Timeline.span(tag, "trace", start, System.nanoTime(), Map.of());
        }
    }

    /** Records the three phases of an OpenCL event: queued, submitted and running. */
    public static void opencltimes(
            int event, long queued, long submitted, long start, long end, Map<String, ?> details) {
        String tag = "event " + event;
        Map<String, ?> shown = details == null ? Map.of() : details;
        Timeline.span(tag, "queued", queued, submitted, shown);
        Timeline.span(tag, "submitted", submitted, start, shown);
        Timeline.span(tag, "running", start, end, shown);
    }
}
