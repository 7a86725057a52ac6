package uk.ac.manchester.tornado.api.exceptions;

/** A task cannot run on its device, and falling back to the JVM is switched off. */
public class TornadoBailoutRuntimeException extends RuntimeException {
    private static final long serialVersionUID = 1L;

    /** Creates an exception with a message. */
    public TornadoBailoutRuntimeException(String message) {
        super(message);
    }

    /** Creates an exception with a message and a cause. */
    public TornadoBailoutRuntimeException(String message, Exception cause) {
        super(message, cause);
    }
}
