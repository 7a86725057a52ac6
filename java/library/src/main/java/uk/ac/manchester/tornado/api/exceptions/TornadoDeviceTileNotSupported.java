package uk.ac.manchester.tornado.api.exceptions;

/** The device cannot run tile kernels. Updraft runs them on every device, and never throws this. */
public class TornadoDeviceTileNotSupported extends RuntimeException {
    private static final long serialVersionUID = 1L;

    /** Creates an exception with a message. */
    public TornadoDeviceTileNotSupported(String message) {
        super(message);
    }
}
