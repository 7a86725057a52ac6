package uk.ac.manchester.tornado.api.exceptions;

/** A kernel needs double precision, which the device lacks. */
public class TornadoDeviceFP64NotSupported extends RuntimeException {
    private static final long serialVersionUID = 1L;

    /** Creates an exception with a message. */
    public TornadoDeviceFP64NotSupported(String message) {
        super(message);
    }
}
