package uk.ac.manchester.tornado.api.exceptions;

/** OpenCL was asked for, and no driver is installed. */
public class TornadoNoOpenCLPlatformException extends RuntimeException {
    private static final long serialVersionUID = 1L;

    /** Creates an exception with a message. */
    public TornadoNoOpenCLPlatformException(String message) {
        super(message);
    }
}
