package uk.ac.manchester.tornado.api.exceptions;

/** An execution plan could not be closed. */
public class TornadoExecutionPlanException extends Exception {
    private static final long serialVersionUID = 1L;

    /** Creates an exception with a message. */
    public TornadoExecutionPlanException(String message) {
        super(message);
    }

    /** Creates an exception with a message and a cause. */
    public TornadoExecutionPlanException(String message, Throwable cause) {
        super(message, cause);
    }
}
