package uk.ac.manchester.tornado.api.exceptions;

/** The device cannot run matrix multiply-accumulate operations. */
public class TornadoDeviceMMANotSupported extends RuntimeException {
    private static final long serialVersionUID = 1L;

    /** Creates an exception with a message. */
    public TornadoDeviceMMANotSupported(String message) {
        super(message);
    }
}
