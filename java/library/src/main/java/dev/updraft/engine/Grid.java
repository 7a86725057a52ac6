package dev.updraft.engine;

/**
 * The threads that the user asked for. Each array has three elements, x first, and is never modified.
 *
 * @param dimensions 1, 2 or 3; or 0 if the task has no grid
 * @param global the number of threads along each axis; 1 on unused axes
 * @param local the size of a work-group, or three zeros to let the engine choose
 * @param offset what is added to global ids
 */
@SuppressWarnings("ArrayRecordComponent") // Read through JNI.
public record Grid(int dimensions, long[] global, long[] local, long[] offset) {
    /** The grid of a task that has none. */
    public static final Grid NONE = new Grid(0, new long[] {1, 1, 1}, new long[3], new long[3]);
}
