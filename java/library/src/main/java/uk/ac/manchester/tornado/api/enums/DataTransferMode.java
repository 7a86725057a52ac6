package uk.ac.manchester.tornado.api.enums;

/** When a task graph copies an object between the host and the device. */
public class DataTransferMode {
    /** To the device: once, so that later executions see what kernels left. To the host: at every execution. */
    public static final int FIRST_EXECUTION = 0;

    /** At every execution. */
    public static final int EVERY_EXECUTION = 1;

    /** To the device: never. To the host: only through {@code TornadoExecutionResult.transferToHost}. */
    public static final int UNDER_DEMAND = 2;

    /** Creates an instance, which has no state. */
    public DataTransferMode() {}
}
