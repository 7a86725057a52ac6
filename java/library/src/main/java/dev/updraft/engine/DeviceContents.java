package dev.updraft.engine;

import java.util.List;
import org.jspecify.annotations.Nullable;

/** What a {@link Session} on a real device holds, for the JVM device to take over or give back. Calls follow the session's rules. */
public interface DeviceContents {
    /**
     * How the contents that a graph holds for an array came to be.
     *
     * @param ahead whether a task wrote them, and the host has not seen them
     * @param lastRun the number of the last graph execution that used them
     */
    record Contents(boolean ahead, long lastRun) {}

    /**
     * Copies a graph's device contents of an array elsewhere, leaving the host's array alone.
     *
     * @param array a primitive array or an off-heap array
     * @param target an array of the same class and length
     * @return null if the device holds no contents for it
     */
    @Nullable
    Contents copyContents(int graph, Object array, Object target);

    /**
     * Gives the host every result that only the device has, except those of the arrays that have been copied. That
     * leaves fields, packed objects and rows, and arrays in static fields, which have no copy on the JVM device.
     */
    void downloadAllBut(List<Object> copied);

    /**
     * Compiles a graph, and gives it the host's present contents of all its arrays, as if it had just run.
     *
     * @param ahead the arrays whose contents the host is about to lose
     */
    void uploadAll(int graph, List<Object> ahead);

    /** Tells whether a task has written an array, and the host has not seen that. */
    boolean isAhead(Object array);

    /** One session's device copy of an array, on its way to another. */
    interface Loan {
        /** Must be called once. The sessions keep the memory. */
        void end();
    }

    /**
     * Puts a graph's copy of an array on a device, for another session to use too.
     *
     * @return null if the graph has no copy, or only one that overlaps other arrays
     */
    @Nullable
    Loan lend(int graph, Object array, int device);

    /**
     * Compiles a graph, and makes another session's copy of an array its own.
     *
     * @return false if the graph does not hold that array by itself
     */
    boolean borrow(int graph, Object array, Loan loan);
}
