package dev.updraft.jvm;

/** What the JVM device holds of one array between executions. It does not keep the array alive. */
final class Copy {
    /** An array of the same class and length. */
    final Object contents;

    /** Whether a task wrote it, and the host has not been given that. */
    boolean isAhead;

    /** When a graph last ran with it, by its session's count. */
    long lastRun;

    Copy(Object contents) {
        this.contents = contents;
    }
}
