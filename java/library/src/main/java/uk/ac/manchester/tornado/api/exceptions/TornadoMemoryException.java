package uk.ac.manchester.tornado.api.exceptions;

/** A graph's arrays exceed the plan's memory limit. */
public class TornadoMemoryException extends RuntimeException {
    private static final long serialVersionUID = 1L;

    /** Creates an exception with a message. */
    public TornadoMemoryException(String message) {
        super(message);
    }
}
