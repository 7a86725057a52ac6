package uk.ac.manchester.tornado.api;

import java.util.List;
import uk.ac.manchester.tornado.api.common.TornadoDevice;
import uk.ac.manchester.tornado.api.enums.TornadoDeviceType;
import uk.ac.manchester.tornado.api.enums.TornadoVMBackendType;

/** The devices that take one kind of code. Device 0 is the default. */
public interface TornadoBackend {
    /** Returns device 0. */
    TornadoDevice getDefaultDevice();

    /** Swaps a device with device 0. Graphs that were already built keep their devices. */
    void setDefaultDevice(int index);

    /** Returns the number of devices. */
    int getNumDevices();

    /** Returns the number of drivers that the devices belong to. */
    int getNumPlatforms();

    /** Returns a device, or throws {@code TornadoDeviceNotFound}. */
    TornadoDevice getDevice(int index);

    /** Returns the devices in index order. */
    List<TornadoDevice> getAllDevices();

    /** Returns the type of device 0. */
    TornadoDeviceType getTypeDefaultDevice();

    /** Returns the backend's name, such as {@code SPIRV}. */
    String getName();

    /** Returns the kind of code that the devices take. */
    TornadoVMBackendType getBackendType();
}
