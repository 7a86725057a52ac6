package uk.ac.manchester.tornado.api.exceptions;

/** A backend has no device with the index that was asked for. */
public class TornadoDeviceNotFound extends TornadoRuntimeException {
    private static final long serialVersionUID = 1L;

    /** Creates an exception with a message. */
    public TornadoDeviceNotFound(String message) {
        super(message);
    }
}
