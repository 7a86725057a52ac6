package uk.ac.manchester.tornado.api;

import dev.updraft.plan.Plan;
import dev.updraft.plan.Require;

/** A live view of a plan's last execution. */
public class TornadoExecutionResult {
    private final Plan plan;

    TornadoExecutionResult(Plan plan) {
        this.plan = plan;
    }

    /** Returns what the profiler measured. */
    public TornadoProfilerResult getProfilerResult() {
        return new TornadoProfilerResult(plan);
    }

    /** Copies arrays, or the arrays inside objects, from the device now. Tasks must use them. */
    public TornadoExecutionResult transferToHost(Object... objects) {
        for (Object object : Require.objects(objects, "transferToHost")) {
            plan.download(object);
        }
        return this;
    }

    /** Copies part of an array from the device now. */
    public TornadoExecutionResult transferToHost(DataRange range) {
        Require.given(range, "The range").materialize();
        plan.download(range.getArray(), range.first(), range.count());
        return this;
    }

    /** Tells whether no asynchronous execution of the plan is under way. */
    public boolean isReady() {
        return plan.isIdle();
    }
}
