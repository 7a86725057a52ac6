package uk.ac.manchester.tornado.api.exceptions;

/** A plan was misused, or its device failed. The message says which, and what to change. */
public class TornadoRuntimeException extends RuntimeException {
    private static final long serialVersionUID = 1L;

    /** Creates an exception with a message. */
    public TornadoRuntimeException(String message) {
        super(message);
    }

    /** Creates an exception that takes its message from its cause. */
    public TornadoRuntimeException(Exception cause) {
        super(cause.getMessage(), cause);
    }
}
