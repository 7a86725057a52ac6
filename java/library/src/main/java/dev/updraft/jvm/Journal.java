package dev.updraft.jvm;

import dev.updraft.engine.Event;
import dev.updraft.engine.Event.Kind;
import dev.updraft.engine.Grid;
import dev.updraft.engine.HostArrays;
import java.util.List;

/** Records what one graph does, while it is observed. */
final class Journal {
    boolean isObserved;

    private final int graph;
    private final List<Event> events;

    Journal(int graph, List<Event> events) {
        this.graph = graph;
        this.events = events;
    }

    void copied(Kind kind, long start, Object array) {
        copied(kind, start, HostArrays.reportedBytes(array));
    }

    void copied(Kind kind, long start, long bytes) {
        record(kind, -1, "", start, bytes, Grid.NONE);
    }

    /** The host does the work itself here, so submitting it takes as long as doing it. */
    void record(Kind kind, int task, String label, long start, long bytes, Grid grid) {
        if (isObserved) {
            long duration = Math.max(System.nanoTime() - start, 1);
            events.add(new Event(kind, graph, task, label, start, duration, duration, bytes, grid));
        }
    }
}
