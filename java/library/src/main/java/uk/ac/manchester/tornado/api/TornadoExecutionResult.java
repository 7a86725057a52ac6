package uk.ac.manchester.tornado.api;

import dev.updraft.plan.Plan;
import dev.updraft.plan.Require;

/** A live view of a plan's last execution. */
public class TornadoExecutionResult {
    private final Plan plan;

    private final TornadoExecutionPlan handle;

    TornadoExecutionResult(Plan plan, TornadoExecutionPlan handle) {
        this.plan = plan;
        this.handle = handle;
    }

    /** Returns what the profiler measured. */
    public TornadoProfilerResult getProfilerResult() {
        return new TornadoProfilerResult(plan);
    }

    /** Copies arrays, or the arrays inside objects, from the device now. Tasks must use them. */
    public TornadoExecutionResult transferToHost(Object... objects) {
        for (Object object : Require.objects(objects, "transferToHost")) {
            plan.download(handle.selection(), object);
        }
        return this;
    }

    /** Copies part of an array from the device now. */
    public TornadoExecutionResult transferToHost(DataRange range) {
        Require.given(range, "The range").materialize();
        plan.download(handle.selection(), range.getArray(), range.first(), range.count());
        return this;
    }

    /** Tells whether no asynchronous execution of the plan is under way. */
    public boolean isReady() {
        return plan.isIdle();
    }
}
