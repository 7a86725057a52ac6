package uk.ac.manchester.tornado.api.exceptions;

/** Metal was asked for, and is not available. */
public class TornadoNoMetalPlatformException extends RuntimeException {
    private static final long serialVersionUID = 1L;

    /** Creates an exception with a message. */
    public TornadoNoMetalPlatformException(String message) {
        super(message);
    }
}
