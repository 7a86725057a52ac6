package dev.updraft.jvm;

/** What the JVM device holds of one array between executions. It does not keep the array alive. */
final class Copy {
    /** An array of the same class and length. */
    Object contents;

    /** Whether a task wrote it, and the host has not been given that. */
    boolean isAhead;

    /** When a graph last ran with it, by its session's count. */
    long lastRun;

    Copy(Object contents) {
        this.contents = contents;
    }

    /** Notes what an execution has done to it. */
    void ran(boolean isWritten, boolean isUploaded, long time) {
        isAhead = isWritten || (isAhead && !isUploaded);
        lastRun = time;
    }
}
