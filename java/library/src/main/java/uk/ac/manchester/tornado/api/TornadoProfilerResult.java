package uk.ac.manchester.tornado.api;

import dev.updraft.engine.Event.Kind;
import dev.updraft.observe.Profile;
import dev.updraft.plan.Plan;
import uk.ac.manchester.tornado.api.profiler.ProfilerInterface;

/** A live view of the profile of a plan's last execution, summed over the graphs that ran. */
public class TornadoProfilerResult implements ProfilerInterface {
    private final Plan plan;

    TornadoProfilerResult(Plan plan) {
        this.plan = plan;
    }

    @Override
    public long getTotalTime() {
        return plan.observer().last().total();
    }

    @Override
    public long getCompileTime() {
        Profile last = plan.observer().last();
        return last.time(Kind.COMPILE) + last.time(Kind.EMIT) + last.time(Kind.BUILD);
    }

    @Override
    public long getTornadoCompilerTime() {
        Profile last = plan.observer().last();
        return last.time(Kind.COMPILE) + last.time(Kind.EMIT);
    }

    @Override
    public long getDriverInstallTime() {
        return plan.observer().last().time(Kind.BUILD);
    }

    @Override
    public long getDataTransfersTime() {
        Profile last = plan.observer().last();
        return last.time(Kind.UPLOAD) + last.time(Kind.DOWNLOAD);
    }

    @Override
    public long getDeviceWriteTime() {
        return plan.observer().last().time(Kind.UPLOAD);
    }

    @Override
    public long getDeviceReadTime() {
        return plan.observer().last().time(Kind.DOWNLOAD);
    }

    @Override
    public long getDataTransferDispatchTime() {
        Profile last = plan.observer().last();
        return last.dispatch(Kind.UPLOAD) + last.dispatch(Kind.DOWNLOAD);
    }

    @Override
    public long getKernelDispatchTime() {
        return plan.observer().last().dispatch(Kind.LAUNCH);
    }

    @Override
    public long getDeviceKernelTime() {
        return plan.observer().last().time(Kind.LAUNCH);
    }

    @Override
    public long getTotalBytesCopyIn() {
        return plan.observer().last().bytes(Kind.UPLOAD);
    }

    @Override
    public long getTotalBytesCopyOut() {
        return plan.observer().last().bytes(Kind.DOWNLOAD);
    }

    @Override
    public long getTotalBytesTransferred() {
        Profile last = plan.observer().last();
        return last.bytes(Kind.UPLOAD) + last.bytes(Kind.DOWNLOAD);
    }

    @Override
    public long getTotalDeviceMemoryUsage() {
        return plan.observer().last().memory();
    }

    @Override
    public String getProfileLog() {
        return plan.observer().log();
    }

    /** Prints {@link #getProfileLog()} to standard output. */
    public void dumpProfiles() {
        System.out.print(getProfileLog());
    }

    /** Describes the plan's settings. */
    public String getTraceExecutionPlan() {
        return plan.describe(plan.selection());
    }
}
