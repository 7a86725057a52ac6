package uk.ac.manchester.tornado.api;

import uk.ac.manchester.tornado.api.memory.TornadoMemoryProvider;

/** A device's place among the backends, and its capabilities. */
public interface TornadoDeviceContext {
    /** Returns the device as its driver describes it. */
    TornadoTargetDevice getDevice();

    /** Returns the device's memory. */
    TornadoMemoryProvider getMemoryManager();

    /** Tells whether the device is an FPGA. */
    boolean isPlatformFPGA();

    /** Tells whether the device is an FPGA made by Xilinx. */
    boolean isPlatformXilinxFPGA();

    /** Tells whether the device has double precision. */
    boolean isFP64Supported();

    /** Returns the device's index in its backend. */
    int getDeviceIndex();

    /** Returns the index of the device's driver in its backend. */
    int getDevicePlatform();

    /** Returns the index of the device's backend. */
    int getDriverIndex();

    /** Returns the driver's name for the device. */
    String getDeviceName();
}
