package uk.ac.manchester.tornado.api.exceptions;

/** The device has too little free memory. The process can carry on. */
public class TornadoOutOfMemoryException extends RuntimeException {
    private static final long serialVersionUID = 1L;

    /** Creates an exception with a message. */
    public TornadoOutOfMemoryException(String message) {
        super(message);
    }
}
