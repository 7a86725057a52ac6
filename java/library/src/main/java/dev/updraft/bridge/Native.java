package dev.updraft.bridge;

import java.lang.reflect.Method;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * The entry points of the native library. It trusts handles and indices, so only this package calls them.
 *
 * <p>Where a graph may be {@link dev.updraft.engine.Session#ALL_GRAPHS}, the engine's interface says so. An array is
 * what {@link Callbacks#describe} takes, and a reach is what {@link Reach#of} gives.
 */
final class Native {
    private Native() {}

    /** Tells the library where Updraft's own classes are. */
    static native void initialise(Class<?> library);

    /** Loads the drivers that are slow to load and surely needed. It opens no device, and keeps no setting. */
    static native void loadDrivers();

    /** Returns the id of the best device, if there is one, and starts that device in the background. */
    static native long[] preferredDevice();

    /** Returns the id of the best device that has not been lost, if there is one. */
    static native long[] survivingDevice();

    /** Returns the ids of all devices, best first. */
    static native long[] devices();

    static native String[] problems();

    /** Returns the backend, runtime, platform, name, version and type. */
    static native String[] deviceNames(int id);

    /** Returns the numeric components of {@link dev.updraft.engine.Device}, in order. */
    static native long[] deviceNumbers(int id);

    /** Returns the address and the handle of new, zeroed pages, or null if the system has none. */
    static native long @Nullable [] mapPages(long bytes);

    static native void unmapPages(long handle);

    /** Returns the bytes of native and device memory that all plans hold. */
    static native long heldByPlans();

    static native long launchCount();

    /** Switches a method's access checks off, whatever its module allows. */
    static native void makeAccessible(Method method);

    /** Returns the handle of a new plan, whose graphs must then be bound and configured. The caller keeps the set. */
    static native long open(String[] graphNames, String[][] taskNames, boolean[] inferTransfers, Set<Arrangement> kept);

    static native void close(long handle);

    /**
     * Gives a graph its tasks and transfers.
     *
     * @param calls each task's code and its arguments, in turn; the caller keeps this array alive
     * @param roles the {@link Transfers} role of each reach
     * @param reaches null to keep the transfers as they are
     */
    static native void bind(long handle, int graph, Object[] calls, int[] roles, Object @Nullable [] reaches);

    /** Says which routine may replace a task until the graph is next bound. {@code names} are those of the values. */
    static native void bindLibrary(
            long handle, int graph, int task, String routine, String[] names, int[] values, Object[] arrays);

    /**
     * Says how a prebuilt task is called.
     *
     * @param names those of the graph, the task, the entry point and the file
     * @param kinds the {@link PrebuiltCall} kind of each argument
     */
    static native void bindPrebuilt(
            long handle,
            int graph,
            int task,
            String[] names,
            int[] kinds,
            long[] scalars,
            Object[] arrays,
            int[] atomics,
            int headerBytes);

    /** The switches are fma, fast math, checks, observed, print kernels, debug and stoppable. */
    static native void configure(
            long handle,
            int graph,
            int[] devices,
            boolean[] switches,
            long batchBytes,
            long memoryLimit,
            String compilerFlags);

    /** The sizes are the global work, the local work and the offsets, three of each. */
    static native void setGrid(long handle, int graph, int task, long @Nullable [] sizes);

    static native void compile(long handle, int graph);

    static native void execute(long handle, int graph);

    /** Copies a range of bytes to the host, or everything if {@code end} is negative. */
    static native boolean download(long handle, int graph, Object[] reach, long start, long end);

    /** Returns null if there are no contents, or else 1 if they are newer than the host's, and their last run. */
    static native long @Nullable [] copyContents(long handle, int graph, Object array, Object target);

    static native void downloadAllBut(long handle, Object[] arrays);

    static native void upload(long handle, int graph, Object[] reach);

    static native void uploadAll(long handle, int graph, Object[] newer);

    static native byte @Nullable [] reductionStart(long handle, int graph, Object array);

    static native void setReductionStart(long handle, int graph, Object array, byte[] start);

    static native boolean isAhead(long handle, Object array);

    /** Returns the handle of a loan, which must be ended, or 0 if there is nothing to lend. */
    static native long lend(long handle, int graph, Object array, int device);

    static native boolean borrow(long handle, int graph, Object array, long loan);

    static native void endLoan(long loan);

    static native void mapRegion(long handle, int from, Object source, long offset, int to, Object target);

    static native void freeMemory(long handle, int graph);

    static native long memoryInUse(long handle);

    /** Returns what {@link Events#decode} reads. */
    static native Object[] drainEvents(long handle);

    /** Creates an exception without running its class's constructors, whose arguments are unknown. */
    static native Throwable newThrowable(Class<? extends Throwable> type, @Nullable String message);
}
