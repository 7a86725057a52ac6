package uk.ac.manchester.tornado.api;

import dev.updraft.Bindings;
import dev.updraft.config.Sizes;
import dev.updraft.devices.DeviceHandle;
import dev.updraft.devices.Machine;
import dev.updraft.engine.Session;
import dev.updraft.plan.Plan;
import dev.updraft.plan.Require;
import dev.updraft.plan.Setting;
import dev.updraft.plan.Snapshot;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import uk.ac.manchester.tornado.api.common.TornadoDevice;
import uk.ac.manchester.tornado.api.enums.ProfilerMode;
import uk.ac.manchester.tornado.api.enums.TornadoVMBackendType;
import uk.ac.manchester.tornado.api.exceptions.TornadoExecutionPlanException;
import uk.ac.manchester.tornado.api.exceptions.TornadoRuntimeException;

/**
 * Task graphs, compiled for a device, with the device's copies of their data.
 *
 * <p>The {@code with} methods change this plan and return it. Unless they say otherwise, they reach only the graphs
 * that {@link #withGraph} has selected. Any thread may use a plan; executions take turns.
 */
public final class TornadoExecutionPlan implements AutoCloseable {
    /** Stands for whichever device is the default. Reading this field starts no driver. */
    @SuppressWarnings("NonFinalStaticField") // Compiled programs may assign it.
    public static TornadoDevice DEFAULT_DEVICE = DeviceHandle.DEFAULT;

    private static final AtomicLong PLANS = new AtomicLong();

    /** Stands for whatever was selected last. */
    private static final int LAST_SELECTED = -2;

    private final long id;
    private final Plan plan;
    private final TornadoExecutionResult result;

    /** The index of this handle's graph, {@link Session#ALL_GRAPHS}, or {@link #LAST_SELECTED} in the plan itself. */
    private final int graph;

    /** The handle for all graphs, and then one for each. All handles share the array. */
    private final TornadoExecutionPlan[] handles;

    /** Creates a plan that runs the graphs in order. Nothing is compiled or copied until it is needed. */
    public TornadoExecutionPlan(ImmutableTaskGraph... graphs) {
        List<Snapshot> snapshots = new ArrayList<>();
        for (ImmutableTaskGraph member : Require.given(graphs, "The list of graphs")) {
            snapshots.add(Require.given(member, "A graph of the plan").snapshot);
        }
        plan = new Plan(snapshots);
        id = PLANS.incrementAndGet();
        graph = LAST_SELECTED;
        result = new TornadoExecutionResult(plan, this);
        handles = new TornadoExecutionPlan[graphs.length + 1];
        for (int index = 0; index < handles.length; index++) {
            handles[index] = new TornadoExecutionPlan(this, index - 1);
        }
    }

    private TornadoExecutionPlan(TornadoExecutionPlan whole, int graph) {
        this.graph = graph;
        id = whole.id;
        plan = whole.plan;
        handles = whole.handles;
        result = new TornadoExecutionResult(plan, this);
    }

    int selection() {
        return graph == LAST_SELECTED ? plan.selection() : graph;
    }

    /** Returns a device by the indices that {@code tornado --devices} shows. */
    public static TornadoDevice getDevice(int backendIndex, int deviceIndex) {
        return new DeviceHandle(Machine.get().device(backendIndex, deviceIndex));
    }

    /** Returns the number of plans that have been created. */
    public static int getTotalPlans() {
        return PLANS.intValue();
    }

    /** Returns a way to search the devices. */
    public static TornadoDeviceMap getTornadoDeviceMap() {
        return new TornadoDeviceMap();
    }

    /**
     * Runs the selected graphs in order, and waits for them. What a task would throw on the JVM is thrown here; the
     * host's arrays then keep their contents, and the plan can run again.
     */
    public TornadoExecutionResult execute() {
        plan.execute(selection(), Bindings.NONE);
        return result;
    }

    /**
     * Runs the selected graphs once on other arrays and scalars, without rebuilding or recompiling them. Many threads
     * may call this at once.
     *
     * @see Bindings
     */
    public TornadoExecutionResult execute(Bindings bindings) {
        plan.execute(selection(), Require.given(bindings, "The bindings"));
        return result;
    }

    /**
     * Starts {@link #execute()} on another thread, after this plan's earlier executions. Leave the arrays, grids and
     * settings alone until the future completes. Cancelling it skips an execution that has not begun, and stops
     * a long one that has.
     */
    public CompletableFuture<TornadoExecutionResult> executeAsync() {
        return executeAsync(Bindings.NONE);
    }

    /** Starts {@link #execute(Bindings)} on another thread, as {@link #executeAsync()} does. */
    public CompletableFuture<TornadoExecutionResult> executeAsync(Bindings bindings) {
        return plan.executeAsync(selection(), Require.given(bindings, "The bindings"), result);
    }

    /**
     * Selects one graph, by its position in the constructor's list. The plan follows the last selection. The handle
     * that is returned is the same plan, but keeps this graph whatever is selected later, so threads can each have one.
     */
    public TornadoExecutionPlan withGraph(int index) {
        plan.select(index);
        return handles[index + 1];
    }

    /** Selects every graph, as in a new plan, and returns a handle that keeps them all. */
    public TornadoExecutionPlan withAllGraphs() {
        plan.selectAll();
        return handles[0];
    }

    /** Compiles now, with the current settings, so that the first execution need not. Runs nothing. */
    public TornadoExecutionPlan withPreCompilation() {
        plan.compile(selection());
        return this;
    }

    /** The name that {@link #withPreCompilation} had in TornadoVM 1.0. */
    public TornadoExecutionPlan withWarmUp() {
        return withPreCompilation();
    }

    /**
     * Gives the selected graphs the present contents of arrays, or of the arrays inside objects, whatever their transfer
     * modes. With no argument, that is all that their {@code transferToDevice} names. A graph ignores what it does not use.
     * This compiles the graphs if that is still to do, and runs nothing.
     */
    public TornadoExecutionPlan transferToDevice(Object... objects) {
        plan.upload(selection(), Require.objects(objects, "transferToDevice"));
        return this;
    }

    /** Executes now, {@code iterations} times. These executions transfer and change data like any other. */
    public TornadoExecutionPlan withWarmUpIterations(int iterations) {
        Require.notNegative(iterations, "The number of warm-up iterations");
        for (int i = 0; i < iterations; i++) {
            execute();
        }
        return this;
    }

    /** Executes now, again and again for a time. These executions transfer and change data like any other. */
    public TornadoExecutionPlan withWarmUpTime(long milliseconds) throws InterruptedException {
        Require.notNegative(milliseconds, "The warm-up time");
        long start = System.nanoTime();
        while (System.nanoTime() - start < TimeUnit.MILLISECONDS.toNanos(milliseconds)) {
            if (Thread.interrupted()) {
                throw new InterruptedException("Interrupted while warming up a plan");
            }
            execute();
        }
        return this;
    }

    /** Moves every task to a device. What earlier executions left on the old device moves too. */
    public TornadoExecutionPlan withDevice(TornadoDevice device) {
        plan.place(selection(), DeviceHandle.of(device));
        return this;
    }

    /** Moves the task named {@code "graph.task"} to a device, whichever graph is selected. */
    public TornadoExecutionPlan withDevice(String taskName, TornadoDevice device) {
        plan.place(Require.given(taskName, "The task's name"), DeviceHandle.of(device));
        return this;
    }

    /** Returns the device of a graph's first task. If that task fell back last time, it is the JVM device. */
    public TornadoDevice getDevice(int graphIndex) {
        return plan.device(graphIndex);
    }

    /**
     * Gives tasks their grids, in the selected graphs and in any other that the scheduler names. The scheduler and its
     * grids are read again at every execution.
     */
    public TornadoExecutionPlan withGridScheduler(GridScheduler scheduler) {
        plan.schedule(selection(), Require.given(scheduler, "The grid scheduler"));
        return this;
    }

    /** Has no effect: the compiler schedules every task that has no grid. */
    public TornadoExecutionPlan withDefaultScheduler() {
        return this;
    }

    /** Has no effect: the plan stays on its device, where TornadoVM 1 would have timed it on each one. */
    public TornadoExecutionPlan withDynamicReconfiguration(Policy policy, DRMode mode) {
        return this;
    }

    /** Has no effect: an unchanged graph is always replayed as one device graph, where the driver has them. */
    public TornadoExecutionPlan withCUDAGraph() {
        return this;
    }

    /** Has no effect: transfers are always pinned or staged, whichever suits the array. */
    public TornadoExecutionPlan withStagedTransfers() {
        return this;
    }

    /** Has no effect; see {@link #withStagedTransfers()}. */
    public TornadoExecutionPlan withoutStagedTransfers() {
        return this;
    }

    /**
     * Processes the arrays in chunks of a size such as {@code "512MB"}, for data larger than the device. Units are
     * decimal. An iteration may use only its own element of each array.
     */
    public TornadoExecutionPlan withBatch(String size) {
        plan.setBatch(selection(), Sizes.parse(size, "The batch size"));
        return this;
    }

    /** Refuses to execute a graph whose arrays take more than a size such as {@code "1GB"}. Units are decimal. */
    public TornadoExecutionPlan withMemoryLimit(String size) {
        plan.setMemoryLimit(selection(), Sizes.parse(size, "The memory limit"));
        return this;
    }

    /** Lifts the memory limit. */
    public TornadoExecutionPlan withoutMemoryLimit() {
        plan.setMemoryLimit(selection(), 0);
        return this;
    }

    /**
     * Makes stopping thorough. An interrupt, or the cancelling of {@link #executeAsync()}'s future, stops any long
     * execution with a {@link java.util.concurrent.CancellationException}. After this call it also stops short ones and
     * more kinds of loop, and never leaves a result partly written. That can make executions a little slower.
     */
    public TornadoExecutionPlan withCancellation() {
        plan.makeStoppable();
        return this;
    }

    /**
     * Like {@link #withCancellation()}, and also stops each execution that takes longer than {@code limit}. That includes
     * the time to compile, unless {@link #withPreCompilation()} follows this call.
     */
    public TornadoExecutionPlan withTimeLimit(Duration limit) {
        if (!Require.given(limit, "The time limit").isPositive()) {
            throw new TornadoRuntimeException("The time limit must be positive, not " + limit + ".");
        }
        plan.makeStoppable();
        plan.setTimeLimit(limit);
        return this;
    }

    /** Lifts the time limit. Executions can still be cancelled. */
    public TornadoExecutionPlan withoutTimeLimit() {
        plan.setTimeLimit(null);
        return this;
    }

    /** Passes flags to the driver's compiler, for tasks on one backend. */
    public TornadoExecutionPlan withCompilerFlags(TornadoVMBackendType backend, String flags) {
        plan.setCompilerFlags(selection(), Require.given(backend, "The backend"), Require.given(flags, "The flags"));
        return this;
    }

    /** Measures executions of every graph; see {@link TornadoExecutionResult#getProfilerResult()}. */
    public TornadoExecutionPlan withProfiler(ProfilerMode mode) {
        plan.setProfiler(Require.given(mode, "The profiler mode"));
        return this;
    }

    /** Stops measuring. */
    public TornadoExecutionPlan withoutProfiler() {
        plan.setProfiler(null);
        return this;
    }

    /** Forgets what the profiler has measured. */
    public TornadoExecutionPlan clearProfiles() {
        plan.observer().clear();
        return this;
    }

    /** Lets a product and a sum become one fused operation. Results may then differ from the JVM's in the last bits. */
    public TornadoExecutionPlan withFMA() {
        return set(Setting.FMA, true);
    }

    /** Rounds every product, as the JVM does, unless fast math is on. */
    public TornadoExecutionPlan withoutFMA() {
        return set(Setting.FMA, false);
    }

    /** Allows fused operations, reassociation and approximate functions. Results may then differ from the JVM's. */
    public TornadoExecutionPlan withFastMath() {
        return set(Setting.FAST_MATH, true);
    }

    /** Switches fast math off. */
    public TornadoExecutionPlan withoutFastMath() {
        return set(Setting.FAST_MATH, false);
    }

    /** Has no effect: independent tasks on different devices always run at the same time. */
    public TornadoExecutionPlan withConcurrentDevices() {
        return this;
    }

    /** Has no effect; see {@link #withConcurrentDevices()}. */
    public TornadoExecutionPlan withoutConcurrentDevices() {
        return this;
    }

    /** Has no effect: the runtime fuses and overlaps work wherever that changes no result. */
    public TornadoExecutionPlan withIntraPlanConcurrency() {
        return this;
    }

    /** Has no effect; see {@link #withIntraPlanConcurrency()}. */
    public TornadoExecutionPlan withoutIntraPlanConcurrency() {
        return this;
    }

    /** Prints the device and the grid of every launch to standard output. */
    public TornadoExecutionPlan withThreadInfo() {
        return set(Setting.THREAD_INFO, true);
    }

    /** Stops printing grids. */
    public TornadoExecutionPlan withoutThreadInfo() {
        return set(Setting.THREAD_INFO, false);
    }

    /** Prints the code of each kernel to standard output. */
    public TornadoExecutionPlan withPrintKernel() {
        return set(Setting.PRINT_KERNEL, true);
    }

    /** Stops printing kernels. */
    public TornadoExecutionPlan withoutPrintKernel() {
        return set(Setting.PRINT_KERNEL, false);
    }

    private TornadoExecutionPlan set(Setting setting, boolean on) {
        plan.set(selection(), setting, on);
        return this;
    }

    /**
     * Makes {@code target} in one graph a view of the device's copy of {@code source} in another, from element
     * {@code offset} on. Selects every graph.
     */
    public void mapOnDeviceMemoryRegion(Object target, Object source, long offset, int sourceGraph, int targetGraph) {
        plan.map(sourceGraph, source, offset, targetGraph, target);
        plan.selectAll();
    }

    /** Frees device memory. The plan can run again, and that is then a first execution. */
    public TornadoExecutionPlan freeDeviceMemory() {
        plan.freeMemory(selection());
        return this;
    }

    /** Frees device memory, as {@link #freeDeviceMemory()} does. Other plans on the device are left alone. */
    public TornadoExecutionPlan resetDevice() {
        return freeDeviceMemory();
    }

    /** Returns the bytes that this plan's arrays take on the device. */
    public long getCurrentDeviceMemoryUsage() {
        return plan.memoryInUse();
    }

    /** Returns the result of an execution, counted from 0. Every result is a view of the last one. */
    public TornadoExecutionResult getPlanResult(int index) {
        Require.index(index, plan.executions(), "execution");
        return result;
    }

    /** Returns a number that no other plan in this process has. */
    public long getId() {
        return id;
    }

    /** Returns the number of plans that have been created. */
    public long getGlobalExecutionPlansCounter() {
        return PLANS.get();
    }

    /** Describes the plan's settings. */
    public String getTraceExecutionPlan() {
        return plan.describe(selection());
    }

    /** Prints {@link #getTraceExecutionPlan()} to standard output. */
    public void printTraceExecutionPlan() {
        System.out.println(plan.describe(selection()));
    }

    @Override
    public String toString() {
        return plan.describe(selection());
    }

    /**
     * Waits for executions that are under way, and frees everything that every graph holds. The plan cannot run again.
     * Closing it twice is harmless, and a plan that becomes unreachable is closed too.
     */
    @Override
    public void close() throws TornadoExecutionPlanException {
        plan.close();
    }
}
