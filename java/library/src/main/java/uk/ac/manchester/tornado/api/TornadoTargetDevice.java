package uk.ac.manchester.tornado.api;

/** A device as its driver describes it. Sizes are in bytes. */
public interface TornadoTargetDevice {
    /** Returns the driver's name for the device. */
    String getDeviceName();

    /** Describes the device's memory and limits, one to a line. */
    String getDeviceInfo();

    /** Returns the size of the device's memory. */
    long getDeviceGlobalMemorySize();

    /** Returns the memory that one work-group can share. */
    long getDeviceLocalMemorySize();

    /** Returns the size of the largest constant buffer. */
    long getDeviceMaxConstantBufferSize();

    /** Returns the size of the largest allocation. */
    long getDeviceMaxAllocationSize();

    /** Returns the number of cores or multiprocessors. */
    int getDeviceMaxComputeUnits();

    /** Returns the most threads in a work-group. */
    int getMaxThreadsPerBlock();

    /** Returns the highest clock rate in MHz, or 0 if it is unknown. */
    int getDeviceMaxClockFrequency();

    /** Returns the most threads along each of a work-group's three axes. */
    long[] getDeviceMaxWorkItemSizes();

    /** Returns the most threads in a work-group, as an array of one element. */
    long[] getDeviceMaxWorkGroupSize();
}
