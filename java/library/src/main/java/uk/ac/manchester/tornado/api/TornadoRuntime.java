package uk.ac.manchester.tornado.api;

import uk.ac.manchester.tornado.api.common.TornadoDevice;
import uk.ac.manchester.tornado.api.enums.TornadoVMBackendType;

/** The backends of this machine, best first. Asking about any but the default device starts every driver. */
public interface TornadoRuntime {
    /** Returns a backend, or throws {@code TornadoBackendNotFound}. */
    TornadoBackend getBackend(int index);

    /** Swaps a backend with backend 0. Graphs that were already built keep their devices. */
    void setDefaultBackend(int index);

    /** Returns the kind of code that a backend's devices take. */
    TornadoVMBackendType getBackendType(int index);

    /** Returns the first backend of a class, or throws {@code TornadoBackendNotFound}. */
    <D extends TornadoBackend> D getBackend(Class<D> type);

    /** Returns the number of backends, which is at least 1. */
    int getNumBackends();

    /** Returns the device on which tasks run unless another is chosen. */
    TornadoDevice getDefaultDevice();

    /** Returns the index of the first backend of a class, or throws {@code TornadoBackendNotFound}. */
    <D extends TornadoBackend> int getBackendIndex(Class<D> type);

    /** Tells whether {@code -Dtornado.profiler} is set. */
    boolean isProfilerEnabled();

    /** Returns false: Updraft does not measure power. */
    boolean isPowerMonitoringEnabled();

    /** Returns -1: Updraft does not measure power. */
    long getPowerMetric();
}
