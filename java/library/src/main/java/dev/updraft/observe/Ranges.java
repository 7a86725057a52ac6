package dev.updraft.observe;

import java.util.ArrayDeque;
import java.util.Deque;
import java.util.Map;

/** The named ranges that each thread has started, for the timeline. */
public final class Ranges {
    private static final ThreadLocal<Deque<Range>> OPEN = ThreadLocal.withInitial(ArrayDeque::new);

    private record Range(String name, long start) {}

    private Ranges() {}

    /** Starts a range, if there is a timeline. */
    public static void push(String name) {
        if (Timeline.file() != null) {
            OPEN.get().push(new Range(name, System.nanoTime()));
        }
    }

    /** Ends the innermost range, if there is one. */
    public static void pop() {
        Range range = OPEN.get().poll();
        if (range != null) {
            Timeline.span(range.name(), "range", range.start(), System.nanoTime(), Map.of());
        }
    }
}
