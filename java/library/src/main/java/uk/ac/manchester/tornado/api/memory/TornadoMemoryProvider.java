package uk.ac.manchester.tornado.api.memory;

/** A device's memory. */
public interface TornadoMemoryProvider {
    /** Returns the most bytes that plans can allocate, which is all the device has. */
    long getHeapSize();
}
