package dev.updraft.observe;

import dev.updraft.engine.Event;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;

/**
 * The measurements of one execution.
 *
 * @param events what happened
 * @param total its wall-clock time in nanoseconds
 * @param memory the bytes that the plan's arrays took on the device afterwards
 */
public record Profile(List<Event> events, long total, long memory) {
    static final Profile EMPTY = new Profile(List.of(), 0, 0);

    /** Sums the durations of one kind of event. */
    public long time(Event.Kind kind) {
        return of(kind).stream().mapToLong(Event::duration).sum();
    }

    /** Sums the time that the host took to submit one kind of event. */
    public long dispatch(Event.Kind kind) {
        return of(kind).stream().mapToLong(Event::dispatch).sum();
    }

    /** Sums the sizes of one kind of event. */
    public long bytes(Event.Kind kind) {
        return of(kind).stream().mapToLong(Event::bytes).sum();
    }

    private List<Event> of(Event.Kind kind) {
        return events.stream().filter(event -> event.kind() == kind).toList();
    }

    /** Returns one graph's part. Of several graphs' wall-clock time, each gets the span of its events. */
    Profile ofGraph(int graph) {
        List<Event> own =
                events.stream().filter(event -> event.graph() == graph).toList();
        long first = own.stream().mapToLong(Event::start).min().orElse(0);
        long last = own.stream()
                .mapToLong(event -> event.start() + event.duration())
                .max()
                .orElse(0);
        return new Profile(own, own.size() == events.size() ? total : last - first, memory);
    }

    /** Returns each task's part, for the tasks that did anything. */
    Map<Integer, Profile> byTask() {
        return events.stream()
                .collect(Collectors.groupingBy(
                        Event::task,
                        Collectors.collectingAndThen(Collectors.toList(), own -> new Profile(own, total, memory))));
    }
}
