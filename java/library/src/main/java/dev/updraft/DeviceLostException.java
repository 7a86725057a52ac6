package dev.updraft;

import uk.ac.manchester.tornado.api.exceptions.TornadoRuntimeException;

/** A device has stopped working, and stays so until the JVM restarts. */
public class DeviceLostException extends TornadoRuntimeException {
    /** Creates one with a message that names the device and the cause. */
    public DeviceLostException(String message) {
        super(message);
    }
}
