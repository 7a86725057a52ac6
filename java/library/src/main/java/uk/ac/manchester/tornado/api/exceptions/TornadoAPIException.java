package uk.ac.manchester.tornado.api.exceptions;

/** The API was used in a way that it does not support. */
public class TornadoAPIException extends RuntimeException {
    private static final long serialVersionUID = 1L;

    /** Creates an exception with a message. */
    public TornadoAPIException(String message) {
        super(message);
    }

    /** Creates an exception with a message and a cause. */
    public TornadoAPIException(String message, Exception cause) {
        super(message, cause);
    }
}
