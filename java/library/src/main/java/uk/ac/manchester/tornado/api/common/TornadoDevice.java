package uk.ac.manchester.tornado.api.common;

import uk.ac.manchester.tornado.api.TornadoDeviceContext;
import uk.ac.manchester.tornado.api.TornadoTargetDevice;
import uk.ac.manchester.tornado.api.enums.TornadoDeviceType;
import uk.ac.manchester.tornado.api.enums.TornadoVMBackendType;
import uk.ac.manchester.tornado.api.memory.TornadoMemoryProvider;

/** Something that runs tasks. Sizes are in bytes. */
public interface TornadoDevice {
    /** Frees the memory of every plan on this device. A pre-compiled plan's next execution then throws {@code TornadoFailureException}; any other's is a first execution. */
    void clean();

    /** Returns the driver's name for the device. */
    String getDeviceName();

    /** Returns the device's name and type. */
    String getDescription();

    /** Returns the name of the device's driver. */
    String getPlatformName();

    /** Returns the driver's OpenCL C version, or else the driver's own version. */
    String getDeviceOpenCLCVersion();

    /** Returns the device's place among the backends. */
    TornadoDeviceContext getDeviceContext();

    /** Returns the device as its driver describes it. */
    TornadoTargetDevice getPhysicalDevice();

    /** Returns the device's memory. */
    TornadoMemoryProvider getMemoryProvider();

    /** Tells whether this is a CPU, a GPU or something else. */
    TornadoDeviceType getDeviceType();

    /** Returns the size of the largest allocation. */
    long getMaxAllocMemory();

    /** Returns the size of the device's memory. */
    long getMaxGlobalMemory();

    /** Returns the memory that one work-group can share. */
    long getDeviceLocalMemorySize();

    /** Returns the most threads along each of a work-group's three axes. */
    long[] getDeviceMaxWorkgroupDimensions();

    /** Describes the device's memory and limits. */
    Object getDeviceInfo();

    /** Returns the index of the device's backend. */
    int getBackendIndex();

    /** Returns the number of the host's processors. */
    default int getAvailableProcessors() {
        return Runtime.getRuntime().availableProcessors();
    }

    /** Returns the kind of code that the device is given. */
    TornadoVMBackendType getTornadoVMBackend();

    /** Tells whether the device is given SPIR-V. */
    boolean isSPIRVSupported();
}
