package dev.updraft.engine;

import java.lang.foreign.MemorySegment;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * The state of one plan inside an engine: compiled tasks and the device's copies of the data.
 *
 * <p>Calls come from any thread, but one at a time, and none comes after {@link #close()}. Every graph is
 * {@linkplain #configure configured} before anything else is asked. A session that becomes unreachable frees itself.
 *
 * <p>Each graph has its own copy of an array, unless it consumes or maps another graph's.
 */
public interface Session extends AutoCloseable {
    /** Stands for every graph, in order, where a method says so. */
    int ALL_GRAPHS = -1;

    /** Sets a graph's options. Device contents survive, and move with a task that changes device. */
    void configure(int graph, Options options);

    /** Sets a task's grid. Called only when it differs from the last one; tasks start with {@link Grid#NONE}. */
    void setGrid(int graph, int task, Grid grid);

    /**
     * Replaces a graph by one with the same tasks and other arguments. Objects that both graphs use keep their device
     * contents; new ones have never been uploaded. Options and grids stay.
     */
    void rebind(int graph, Graph replacement);

    /**
     * Compiles a graph, or {@link #ALL_GRAPHS}, and neither transfers nor runs anything. Refuses as {@link #execute}.
     */
    void compile(int graph);

    /**
     * Runs a graph, or {@link #ALL_GRAPHS}, and waits until the host has the results. What a kernel throws is thrown
     * as it is.
     *
     * <p>A task that cannot be compiled, or that gives up while it runs, gives a {@code TornadoBailoutRuntimeException}
     * or a {@code TornadoDeviceFP64NotSupported}. Its graph has then changed nothing on the host, so it can run on the
     * JVM device. Arguments above the memory limit give a {@code TornadoMemoryException}, a full
     * device a {@code TornadoOutOfMemoryException}, and misuse or a driver's fault a {@code TornadoRuntimeException}.
     */
    void execute(int graph);

    /**
     * Copies to the host every array that an object holds, from whichever of the graphs ran with it last.
     *
     * @param graph a graph, or {@link #ALL_GRAPHS}
     * @return false if no such graph uses the object
     */
    boolean download(int graph, Object object);

    /** Like {@link #download(int, Object)}, for {@code count} elements of one off-heap array from {@code offset}. */
    boolean downloadRange(int graph, Object array, long offset, long count);

    /**
     * Gives a graph the host's present contents of every array that it uses and that the objects hold. Runs nothing,
     * but may compile, and refuse as {@link #compile} does.
     */
    void upload(int graph, Object[] objects);

    /** Returns the bytes that a graph's next reduction into an array starts from, or null if it has made none. */
    @Nullable
    MemorySegment reductionStart(int graph, Object array);

    /** Has a graph's reductions into an array start from the given bytes, until the host writes the array. */
    void setReductionStart(int graph, Object array, MemorySegment start);

    /** Makes {@code target} in one graph a view of {@code source} in another, from element {@code offset} on. */
    void mapRegion(int sourceGraph, Object source, long offset, int targetGraph, Object target);

    /** Frees the device memory of a graph, or of {@link #ALL_GRAPHS}. Its next execution is a first execution. */
    void freeMemory(int graph);

    /** Returns the bytes of device memory that hold this plan's arrays, counting the header of off-heap ones. */
    long memoryInUse();

    /** Returns and forgets what happened, in order, to graphs that are {@linkplain Options#observed() observed}. */
    List<Event> drainEvents();

    /** Frees everything. */
    @Override
    void close();
}
