package uk.ac.manchester.tornado.api.exceptions;

/** The device cannot work with 8-bit floats. */
public class TornadoDeviceFP8NotSupported extends RuntimeException {
    private static final long serialVersionUID = 1L;

    /** Creates an exception with a message. */
    public TornadoDeviceFP8NotSupported(String message) {
        super(message);
    }
}
