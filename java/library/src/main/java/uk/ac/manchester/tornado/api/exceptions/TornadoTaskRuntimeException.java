package uk.ac.manchester.tornado.api.exceptions;

/** A task was declared wrongly. */
public class TornadoTaskRuntimeException extends RuntimeException {
    private static final long serialVersionUID = 1L;

    /** Creates an exception with a message. */
    public TornadoTaskRuntimeException(String message) {
        super(message);
    }

    /** Creates an exception with a message and a cause. */
    public TornadoTaskRuntimeException(String message, Exception cause) {
        super(message, cause);
    }
}
