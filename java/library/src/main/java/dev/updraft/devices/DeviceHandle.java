package dev.updraft.devices;

import dev.updraft.engine.Device;
import dev.updraft.observe.Ranges;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;
import uk.ac.manchester.tornado.api.TornadoDeviceContext;
import uk.ac.manchester.tornado.api.TornadoTargetDevice;
import uk.ac.manchester.tornado.api.common.TornadoDevice;
import uk.ac.manchester.tornado.api.enums.TornadoDeviceType;
import uk.ac.manchester.tornado.api.enums.TornadoVMBackendType;
import uk.ac.manchester.tornado.api.exceptions.TornadoRuntimeException;
import uk.ac.manchester.tornado.api.memory.TornadoMemoryProvider;
import uk.ac.manchester.tornado.api.utils.TornadoAPIUtils;
import uk.ac.manchester.tornado.runtime.library.spi.TornadoNativeStreamSupport;

/** A device, under each of the four interfaces by which the public API knows one. */
public final class DeviceHandle
        implements TornadoDevice,
                TornadoTargetDevice,
                TornadoDeviceContext,
                TornadoMemoryProvider,
                TornadoNativeStreamSupport {
    /** Stands for the default device, which is looked up only when something is asked of it. */
    public static final DeviceHandle DEFAULT = new DeviceHandle(null);

    private final @Nullable Device device;

    /** Creates a handle for a device, or for the default device if null is given. */
    public DeviceHandle(@Nullable Device device) {
        this.device = device;
    }

    /** Returns the engine's description of a device that the user passed in. */
    public static Device of(@Nullable TornadoDevice device) {
        if (device instanceof DeviceHandle handle) {
            return handle.device();
        }
        throw new TornadoRuntimeException(
                "'" + device + "' is not a device of this machine. Get one from TornadoExecutionPlan.getDevice().");
    }

    /** Returns the engine's description. */
    public Device device() {
        return device == null ? Machine.get().defaultDevice() : device;
    }

    @Override
    public void clean() {
        Tenant.vacateAll(device());
    }

    @Override
    public String getDeviceName() {
        return device().name();
    }

    @Override
    public String getDescription() {
        return device().name() + " " + device().type();
    }

    @Override
    public String getPlatformName() {
        return device().platform();
    }

    @Override
    public String getDeviceOpenCLCVersion() {
        return device().version();
    }

    @Override
    public TornadoDeviceContext getDeviceContext() {
        return this;
    }

    @Override
    public TornadoTargetDevice getPhysicalDevice() {
        return this;
    }

    @Override
    public TornadoTargetDevice getDevice() {
        return this;
    }

    @Override
    public TornadoMemoryProvider getMemoryProvider() {
        return this;
    }

    @Override
    public TornadoMemoryProvider getMemoryManager() {
        return this;
    }

    @Override
    public TornadoDeviceType getDeviceType() {
        return device().type();
    }

    @Override
    public TornadoVMBackendType getTornadoVMBackend() {
        return device().backend();
    }

    @Override
    public boolean isSPIRVSupported() {
        return device().backend() == TornadoVMBackendType.SPIRV;
    }

    @Override
    public boolean isPlatformFPGA() {
        return device().type() == TornadoDeviceType.FPGA;
    }

    @Override
    public boolean isPlatformXilinxFPGA() {
        return isPlatformFPGA() && device().platform().contains("Xilinx");
    }

    @Override
    public boolean isFP64Supported() {
        return device().fp64();
    }

    @Override
    public long getMaxAllocMemory() {
        return device().maxAllocation();
    }

    @Override
    public long getDeviceMaxAllocationSize() {
        return device().maxAllocation();
    }

    @Override
    public long getMaxGlobalMemory() {
        return device().globalMemory();
    }

    @Override
    public long getDeviceGlobalMemorySize() {
        return device().globalMemory();
    }

    @Override
    public long getHeapSize() {
        return device().globalMemory();
    }

    @Override
    public long getDeviceLocalMemorySize() {
        return device().localMemory();
    }

    @Override
    public long getDeviceMaxConstantBufferSize() {
        return device().constantMemory();
    }

    @Override
    public int getDeviceMaxComputeUnits() {
        return device().computeUnits();
    }

    @Override
    public int getDeviceMaxClockFrequency() {
        return device().clockMegahertz();
    }

    @Override
    public int getMaxThreadsPerBlock() {
        return device().maxGroupSize();
    }

    @Override
    public long[] getDeviceMaxWorkGroupSize() {
        return new long[] {device().maxGroupSize()};
    }

    @Override
    public long[] getDeviceMaxWorkItemSizes() {
        return device().maxGroupExtents().clone();
    }

    @Override
    public long[] getDeviceMaxWorkgroupDimensions() {
        return getDeviceMaxWorkItemSizes();
    }

    @Override
    public int getBackendIndex() {
        return Machine.get().isPlainlyFirst(device())
                ? 0
                : Machine.get().backends().indexOf(Machine.get().backendOf(device()));
    }

    @Override
    public int getDriverIndex() {
        return getBackendIndex();
    }

    @Override
    public int getDeviceIndex() {
        return Machine.get().isPlainlyFirst(device())
                ? 0
                : Machine.get().backendOf(device()).getAllDevices().indexOf(this);
    }

    @Override
    public int getDevicePlatform() {
        return Machine.get().backendOf(device()).platforms().indexOf(device().platform());
    }

    @Override
    public String getDeviceInfo() {
        return String.join(
                "\n",
                "Global Memory Size: " + TornadoAPIUtils.humanReadableByteCount(getMaxGlobalMemory(), false),
                "Local Memory Size: " + TornadoAPIUtils.humanReadableByteCount(getDeviceLocalMemorySize(), false),
                "Workgroup Dimensions: 3",
                "Total Number of Block Threads: " + Arrays.toString(getDeviceMaxWorkGroupSize()),
                "Max WorkGroup Configuration: " + Arrays.toString(getDeviceMaxWorkItemSizes()),
                "Device OpenCL C version: " + getDeviceOpenCLCVersion());
    }

    @Override
    public boolean equals(@Nullable Object other) {
        return other instanceof DeviceHandle handle && handle.device().id() == device().id();
    }

    @Override
    public int hashCode() {
        return device().id();
    }

    /** Names the device as thread info does, such as {@code SPIRV OpenCL - name CPU}. */
    @Override
    public String toString() {
        Device described = device();
        String runtime = described.backend() == TornadoVMBackendType.SPIRV ? " " + described.runtime() : "";
        return described.backend() + runtime + " - " + getDescription();
    }

    @Override
    public void nvtxRangePush(String name) {
        Ranges.push(name);
    }

    @Override
    public void nvtxRangePop() {
        Ranges.pop();
    }
}
