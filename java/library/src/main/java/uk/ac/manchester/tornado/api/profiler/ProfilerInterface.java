package uk.ac.manchester.tornado.api.profiler;

/** What the profiler measured in a plan's last execution. Times are in nanoseconds, and everything is 0 while the profiler is off. */
public interface ProfilerInterface {
    /** Returns the wall-clock time of the execution. */
    long getTotalTime();

    /** Returns the time in Updraft's compiler and the driver's. */
    long getCompileTime();

    /** Returns the time in Updraft's compiler. */
    long getTornadoCompilerTime();

    /** Returns the time that the driver took to build or load kernels. */
    long getDriverInstallTime();

    /** Returns the time of copies in both directions. */
    long getDataTransfersTime();

    /** Returns the time of copies to the device. */
    long getDeviceWriteTime();

    /** Returns the time of copies to the host. */
    long getDeviceReadTime();

    /** Returns the time that the host took to submit copies. */
    long getDataTransferDispatchTime();

    /** Returns the time that the host took to submit kernels. */
    long getKernelDispatchTime();

    /** Returns the time that kernels ran. */
    long getDeviceKernelTime();

    /** Returns the bytes copied to the device. */
    long getTotalBytesCopyIn();

    /** Returns the bytes copied to the host. */
    long getTotalBytesCopyOut();

    /** Returns the bytes copied in both directions. */
    long getTotalBytesTransferred();

    /** Returns the bytes that the plan's arrays take on the device. */
    long getTotalDeviceMemoryUsage();

    /** Returns the JSON of recent executions, oldest first. */
    String getProfileLog();
}
