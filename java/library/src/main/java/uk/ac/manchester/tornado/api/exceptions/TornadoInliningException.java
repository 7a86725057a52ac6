package uk.ac.manchester.tornado.api.exceptions;

/** A method that a kernel calls could not be inlined. */
public class TornadoInliningException extends RuntimeException {
    private static final long serialVersionUID = 1L;

    /** Creates an exception with a message. */
    public TornadoInliningException(String message) {
        super(message);
    }
}
