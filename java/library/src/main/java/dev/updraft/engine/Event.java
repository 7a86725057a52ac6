package dev.updraft.engine;

/**
 * Something that an observed graph did. The profiler, thread info, JFR events and the timeline all derive from these.
 *
 * @param kind what happened
 * @param graph the index of the graph in its plan
 * @param task the index of the task in its graph, or -1 if the event belongs to no task
 * @param label the name of the task's Java method, for compilations and launches; otherwise empty
 * @param start when it began, in nanoseconds from an origin that is fixed for the session
 * @param duration how long it took, in nanoseconds, by the device's clock for launches and transfers
 * @param dispatch how long the host took to submit a launch or a transfer, in nanoseconds
 * @param bytes the size of a transfer or an allocation, counting the header of a whole off-heap array
 * @param grid the threads of a launch, with the work-group size filled in; otherwise {@link Grid#NONE}
 */
public record Event(
        Kind kind, int graph, int task, String label, long start, long duration, long dispatch, long bytes, Grid grid) {

    /** What an event records. */
    public enum Kind {
        /** Bytecode was translated and optimised. */
        COMPILE,
        /** A kernel's code was emitted. */
        EMIT,
        /** The driver built or loaded a kernel. */
        BUILD,
        /** Device memory was allocated for an array. */
        ALLOCATE,
        /** Data went to the device. */
        UPLOAD,
        /** A kernel ran. */
        LAUNCH,
        /** Data came back to the host. */
        DOWNLOAD
    }
}
