package uk.ac.manchester.tornado.api.exceptions;

/** The device cannot work with half-precision floats. */
public class TornadoDeviceFP16NotSupported extends RuntimeException {
    private static final long serialVersionUID = 1L;

    /** Creates an exception with a message. */
    public TornadoDeviceFP16NotSupported(String message) {
        super(message);
    }
}
