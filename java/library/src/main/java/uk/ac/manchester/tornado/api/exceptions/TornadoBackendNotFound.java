package uk.ac.manchester.tornado.api.exceptions;

/** No backend has the index or class that was asked for. */
public class TornadoBackendNotFound extends TornadoRuntimeException {
    private static final long serialVersionUID = 1L;

    /** Creates an exception with a message. */
    public TornadoBackendNotFound(String message) {
        super(message);
    }
}
