package dev.updraft.bridge;

import dev.updraft.engine.Event;
import dev.updraft.engine.Grid;
import java.nio.LongBuffer;
import java.util.ArrayList;
import java.util.List;

/** Reads the events that the native library has recorded. */
final class Events {
    /** In the library's order. */
    private static final List<Event.Kind> KINDS = List.of(
            Event.Kind.COMPILE,
            Event.Kind.EMIT,
            Event.Kind.BUILD,
            Event.Kind.ALLOCATE,
            Event.Kind.UPLOAD,
            Event.Kind.LAUNCH,
            Event.Kind.DOWNLOAD);

    private Events() {}

    /**
     * Decodes a run of numbers for each event, and its label.
     *
     * @param grids what the user asked for, by graph and task
     */
    static List<Event> decode(Object[] encoded, Grid[][] grids) {
        LongBuffer numbers = LongBuffer.wrap((long[]) encoded[0]);
        List<Event> events = new ArrayList<>();
        for (String label : (String[]) encoded[1]) {
            Event.Kind kind = KINDS.get((int) numbers.get());
            int graph = (int) numbers.get();
            int task = (int) numbers.get();
            long start = numbers.get();
            long duration = numbers.get();
            long dispatch = numbers.get();
            long bytes = numbers.get();
            int dimensions = (int) numbers.get();
            long[] global = new long[3];
            long[] local = new long[3];
            numbers.get(global).get(local);
            for (int axis = 0; axis < 3; axis++) {
                global[axis] *= local[axis];
            }
            Grid grid = kind == Event.Kind.LAUNCH
                    ? new Grid(Math.max(dimensions, 1), global, local, grids[graph][task].offset())
                    : Grid.NONE;
            events.add(new Event(kind, graph, task, label, start, duration, dispatch, bytes, grid));
        }
        return events;
    }
}
