package yardstick;

import uk.ac.manchester.tornado.api.exceptions.TornadoExecutionPlanException;

/** One way of executing a workload. */
interface Runner extends AutoCloseable {
    /** The timed part. Returns when the work is finished. */
    void execute();

    /** Makes the last execution's results readable in the workload's arrays. */
    void fetchOutputs();

    @Override
    default void close() throws TornadoExecutionPlanException {}
}
