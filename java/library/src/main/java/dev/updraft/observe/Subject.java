package dev.updraft.observe;

import dev.updraft.engine.Device;
import dev.updraft.engine.Event;
import java.util.List;

/**
 * What is needed to put one graph's events into words.
 *
 * @param name the graph's name
 * @param tasks each task's name, as {@code "graph.task"}
 * @param devices each task's device
 * @param threadInfo whether its launches are printed
 */
public record Subject(String name, List<String> tasks, List<Device> devices, boolean threadInfo) {
    /** Names the event's task, or this graph if it has none. */
    String ownerOf(Event event) {
        return event.task() < 0 ? name : tasks.get(event.task());
    }

    String deviceNameOf(Event event) {
        return devices.isEmpty() ? "" : devices.get(Math.max(event.task(), 0)).name();
    }
}
