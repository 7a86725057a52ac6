package dev.updraft.engine;

import uk.ac.manchester.tornado.api.enums.TornadoDeviceType;
import uk.ac.manchester.tornado.api.enums.TornadoVMBackendType;

/**
 * A device as its driver describes it. Sizes are in bytes.
 *
 * @param id the engine's handle for the device; not negative, except for the JVM device
 * @param backend the kind of code that it is given
 * @param runtime the API that drives it: {@code OpenCL}, {@code LevelZero}, {@code CUDA} or {@code JVM}
 * @param platform the driver's name for its platform
 * @param name the driver's name for the device
 * @param version the driver's OpenCL C version, or else the driver's own version
 * @param type CPU, GPU or accelerator
 * @param globalMemory the size of its memory
 * @param maxAllocation the size of the largest allocation
 * @param localMemory the memory that one work-group can share
 * @param constantMemory the size of the largest constant buffer
 * @param computeUnits the number of cores or multiprocessors
 * @param clockMegahertz the highest clock rate, or 0 if unknown
 * @param maxGroupSize the most threads in a work-group
 * @param maxGroupExtents the most threads along each of a work-group's three axes
 * @param fp64 whether it has double precision
 */
@SuppressWarnings("ArrayRecordComponent") // Built through JNI.
public record Device(
        int id,
        TornadoVMBackendType backend,
        String runtime,
        String platform,
        String name,
        String version,
        TornadoDeviceType type,
        long globalMemory,
        long maxAllocation,
        long localMemory,
        long constantMemory,
        int computeUnits,
        int clockMegahertz,
        int maxGroupSize,
        long[] maxGroupExtents,
        boolean fp64) {}
