package uk.ac.manchester.tornado.api.exceptions;

/** A plan lost the device state that it relied on. */
public class TornadoFailureException extends RuntimeException {
    private static final long serialVersionUID = 1L;

    /** Creates an exception with a message. */
    public TornadoFailureException(String message) {
        super(message);
    }

    /** Creates an exception that takes its message from its cause. */
    public TornadoFailureException(Exception cause) {
        super(cause.getMessage(), cause);
    }
}
