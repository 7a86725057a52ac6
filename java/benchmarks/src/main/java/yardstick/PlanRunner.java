package yardstick;

import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.TornadoExecutionPlan;
import uk.ac.manchester.tornado.api.TornadoExecutionResult;
import uk.ac.manchester.tornado.api.TornadoProfilerResult;
import uk.ac.manchester.tornado.api.enums.DataTransferMode;
import uk.ac.manchester.tornado.api.enums.ProfilerMode;
import uk.ac.manchester.tornado.api.exceptions.TornadoExecutionPlanException;

/** Executes a workload as a task graph. */
final class PlanRunner implements Runner {
    private final TornadoExecutionPlan plan;
    private final Object[] onDemand;
    private @Nullable TornadoExecutionResult last;

    PlanRunner(String name, Workload workload, Mode mode) {
        this(name, workload, mode, List.of());
    }

    /** Also uploads {@code poisoned}, so that recycled device memory cannot hold an earlier plan's right answer. */
    PlanRunner(String name, Workload workload, Mode mode, List<Object> poisoned) {
        boolean resident = mode == Mode.RESIDENT;
        TaskGraph graph = new TaskGraph(name);
        for (Object array : workload.inputs) {
            graph.transferToDevice(
                    resident ? DataTransferMode.FIRST_EXECUTION : DataTransferMode.EVERY_EXECUTION, array);
        }
        for (Object array : workload.intermediates) {
            graph.transferToDevice(DataTransferMode.FIRST_EXECUTION, array);
        }
        for (Object array : poisoned) {
            graph.transferToDevice(DataTransferMode.FIRST_EXECUTION, array);
        }
        workload.addTasks(graph);
        for (Object array : workload.outputs) {
            graph.transferToHost(resident ? DataTransferMode.UNDER_DEMAND : DataTransferMode.EVERY_EXECUTION, array);
        }
        for (Object array : workload.reductions) {
            graph.transferToHost(DataTransferMode.EVERY_EXECUTION, array);
        }
        plan = new TornadoExecutionPlan(graph.snapshot());
        workload.grid(name).ifPresent(plan::withGridScheduler);
        onDemand = resident ? workload.outputs.toArray() : new Object[0];
    }

    @Override
    public void execute() {
        last = plan.execute();
    }

    /** Executes once with the profiler on. */
    TornadoProfilerResult profile() {
        return plan.withProfiler(ProfilerMode.SILENT).execute().getProfilerResult();
    }

    @Override
    public void fetchOutputs() {
        if (onDemand.length > 0) {
            Objects.requireNonNull(last).transferToHost(onDemand);
        }
    }

    @Override
    public void close() throws TornadoExecutionPlanException {
        plan.close();
    }
}
