package uk.ac.manchester.tornado.api;

import org.jspecify.annotations.Nullable;

/**
 * The threads that run a task. A plan holds a grid by reference and reads it at every execution, so its sizes may
 * change between runs. Every array has three elements, x first.
 */
public interface WorkerGrid {
    /** Returns the number of axes in use: 1, 2 or 3. */
    int dimension();

    /** Returns the number of threads along each axis. */
    long[] getGlobalWork();

    /** Returns the size of a work-group, or null if the runtime chooses it. */
    long @Nullable [] getLocalWork();

    /** Returns the number of work-groups as of the last {@link #setLocalWork}, or null. */
    long @Nullable [] getNumberOfWorkgroups();

    /** Returns what is added to global thread ids. */
    long[] getGlobalOffset();

    /** Sets the number of threads along each axis. */
    void setGlobalWork(long x, long y, long z);

    /** Sets the size of a work-group. Executing a kernel that can see it fails if the device cannot give it. */
    void setLocalWork(long x, long y, long z);

    /** Sets what is added to global thread ids. */
    void setGlobalOffset(long x, long y, long z);

    /** Forgets the number of work-groups. */
    void setNumberOfWorkgroupsToNull();

    /** Lets the runtime choose the size of a work-group. */
    void setLocalWorkToNull();
}
