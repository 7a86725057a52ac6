<#import "common/types.ftl" as types>
<@java package=types.api name="TaskGraph">
import dev.updraft.plan.GraphBuilder;
import java.lang.reflect.Method;
import java.util.Collection;
import java.util.Set;
import ${types.api}.common.TornadoFunctions;
import ${types.api}.enums.DataTransferMode;

/**
 * Tasks, and the data that travels to and from the device for them.
 *
 * {@snippet :
 * TaskGraph graph = new TaskGraph("s0")
 *         .transferToDevice(DataTransferMode.EVERY_EXECUTION, x, y)
 *         .task("t0", Kernels::saxpy, 2f, x, y)
 *         .transferToHost(DataTransferMode.EVERY_EXECUTION, y);
 * try (TornadoExecutionPlan plan = new TornadoExecutionPlan(graph.snapshot())) {
 *     plan.execute();
 * }
 * }
 *
 * <p>Tasks take effect in the order in which they are added. Transfers are declarations, whose position among the
 * tasks is irrelevant. A graph is not thread-safe; its snapshots are.
 */
public class TaskGraph {
    private final GraphBuilder builder;

    /** Creates an empty graph. Its tasks are known as {@code "name.task"} to grids, flags and the profiler. */
    public TaskGraph(String name) {
        builder = new GraphBuilder(name);
    }

    /** Adds a task: a lambda or a method reference. Its id must be unique in this graph. */
    public TaskGraph task(String id, TornadoFunctions.Task code) {
        builder.task(id, code, new Object[0]);
        return this;
    }

    /** Adds a task that calls a method, such as one that was generated at run time. Any receiver is the first argument. */
    public TaskGraph task(String id, Method method, Object... arguments) {
        builder.methodTask(id, method, arguments);
        return this;
    }
<#list 1..20 as n>
  <#assign T = (1..n)?map(i -> "T${i}")?join(", "), parameters = (1..n)?map(i -> "T${i} arg${i}")?join(", "),
      arguments = (1..n)?map(i -> "arg${i}")?join(", ")>

    /** Adds a task with ${n} argument${(n > 1)?then("s", "")}. Scalars are read now, and arrays as their transfer mode says. */
    public <${T}> TaskGraph task(String id, TornadoFunctions.Task${n}<${T}> code, ${parameters}) {
        builder.task(id, code, new Object[] {${arguments}});
        return this;
    }

    /** Declares a call into a vendor's library. Updraft has none, so a plan refuses this graph. */
    public <${T}> TaskGraph libraryTask(String id, TornadoFunctions.LibraryTask${n}<${T}> binding, ${parameters}) {
        builder.libraryTask(id, binding.apply(${arguments}));
        return this;
    }
</#list>

    /**
     * Adds a kernel from a {@code .spv}, {@code .cl}, {@code .ptx} or {@code .cu} file. It takes its size from the
     * task's {@link WorkerGrid}.
     */
    public TaskGraph prebuiltTask(String id, String entryPoint, String file, AccessorParameters parameters) {
        return prebuiltTask(id, entryPoint, file, parameters, new int[0]);
    }

    /** Adds a kernel from a file, with the first values of its atomic counters. */
    public TaskGraph prebuiltTask(
            String id, String entryPoint, String file, AccessorParameters parameters, int[] atomics) {
        builder.prebuiltTask(id, entryPoint, file, parameters, atomics);
        return this;
    }

    /** Returns the name that this graph was created with. */
    public String getTaskGraphName() {
        return builder.name();
    }

    /**
     * Declares when arrays, or the arrays inside objects, go to the device. One that is never named goes once.
     * Scalars are ignored.
     *
     * @param mode one of {@link DataTransferMode}'s constants
     */
    public TaskGraph transferToDevice(int mode, Object... objects) {
        builder.upload(mode, objects);
        return this;
    }

    /**
     * Declares when arrays, or the arrays inside objects, come back to the host.
     *
     * @param mode one of {@link DataTransferMode}'s constants
     */
    public TaskGraph transferToHost(int mode, Object... objects) {
        builder.download(mode, objects);
        return this;
    }

    /** Uses what another graph of the plan left on the device, with no upload. */
    public TaskGraph consumeFromDevice(String producer, Object... objects) {
        builder.consume(producer, null, objects);
        return this;
    }

    /**
     * Uses what a graph left on the device, with no upload. If that graph is in another plan, which must have run it, the
     * two plans share the memory.
     */
    public TaskGraph consumeFromDevice(ImmutableTaskGraph producer, Object... objects) {
        builder.consume(null, dev.updraft.plan.Require.given(producer, "The producer").snapshot, objects);
        return this;
    }

    /** Uses what the last graph to run with these objects left on the device, with no upload. */
    public TaskGraph consumeFromDevice(Object... objects) {
        builder.consume(null, null, objects);
        return this;
    }

    /** Keeps objects on the device for other graphs. This is {@code transferToHost(UNDER_DEMAND, objects)}. */
    public TaskGraph persistOnDevice(Object... objects) {
        return transferToHost(DataTransferMode.UNDER_DEMAND, objects);
    }

    /** Freezes the tasks and transfers declared so far. */
    public ImmutableTaskGraph snapshot() {
        return new ImmutableTaskGraph(builder.snapshot());
    }

    /** Returns the objects that transfers name. */
    public Set<Object> getArgumentsLookup() {
        return builder.transferred();
    }

    /** Returns the objects that {@link #transferToHost} names. */
    public Collection<?> getOutputs() {
        return builder.outputs();
    }

    /** Tells whether a plan has given a task of this graph a grid. */
    public boolean isGridRegistered() {
        return builder.hasGrid();
    }

    /**
     * Has no effect.
     *
     * @deprecated The runtime decides what overlaps.
     */
    @Deprecated
    public TaskGraph withCUDAStreams() {
        return this;
    }

    /**
     * Has no effect.
     *
     * @deprecated The runtime decides what overlaps.
     */
    @Deprecated
    public TaskGraph withoutCUDAStreams() {
        return this;
    }
}
</@java>
