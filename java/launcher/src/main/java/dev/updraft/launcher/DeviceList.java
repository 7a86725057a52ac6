package dev.updraft.launcher;

import dev.updraft.Updraft;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;
import uk.ac.manchester.tornado.api.TornadoBackend;
import uk.ac.manchester.tornado.api.TornadoRuntime;
import uk.ac.manchester.tornado.api.TornadoTargetDevice;
import uk.ac.manchester.tornado.api.common.TornadoDevice;
import uk.ac.manchester.tornado.api.exceptions.TornadoBackendNotFound;
import uk.ac.manchester.tornado.api.exceptions.TornadoDeviceNotFound;
import uk.ac.manchester.tornado.api.runtime.TornadoRuntimeProvider;
import uk.ac.manchester.tornado.api.utils.TornadoAPIUtils;

/** What {@code tornado --devices} runs. */
public final class DeviceList {
    private DeviceList() {}

    /** Prints every device, then why any driver that was found cannot be used. */
    public static void main(String[] args) {
        TornadoRuntime runtime = TornadoRuntimeProvider.getTornadoRuntime();
        System.out.println("Number of Tornado drivers: " + runtime.getNumBackends());
        TornadoDevice chosen = defaultDevice(runtime);
        for (int b = 0; b < runtime.getNumBackends(); b++) {
            TornadoBackend backend = runtime.getBackend(b);
            System.out.println("Driver: " + backend.getName());
            System.out.println("  Total number of " + backend.getName() + " devices  : " + backend.getNumDevices());
            for (int d = 0; d < backend.getNumDevices(); d++) {
                TornadoDevice device = backend.getDevice(d);
                String mark = device.equals(chosen) ? "  (DEFAULT)" : "";
                System.out.println("  Tornado device=" + b + ":" + d + mark);
                describe(device);
            }
        }
        Updraft.driverProblems().forEach(problem -> System.out.println("Not usable: " + problem));
    }

    /** Flags that name no device must not stop the list, which is where people look for the right numbers. */
    private static @Nullable TornadoDevice defaultDevice(TornadoRuntime runtime) {
        try {
            return runtime.getDefaultDevice();
        } catch (TornadoBackendNotFound | TornadoDeviceNotFound e) {
            System.err.println("No device is the default. " + e.getMessage());
            return null;
        }
    }

    /** Returns the back end, platform and name of a device, on one line. */
    static String name(TornadoDevice device) {
        return device.getTornadoVMBackend() + " --  [" + device.getPlatformName() + "] -- "
                + device.getPhysicalDevice().getDeviceName();
    }

    private static void describe(TornadoDevice device) {
        TornadoTargetDevice limits = device.getPhysicalDevice();
        System.out.println("\t" + name(device));
        System.out.println("\t\tGlobal Memory Size: " + size(limits.getDeviceGlobalMemorySize()));
        System.out.println("\t\tLocal Memory Size: " + size(limits.getDeviceLocalMemorySize()));
        System.out.println("\t\tWorkgroup Dimensions: " + limits.getDeviceMaxWorkItemSizes().length);
        System.out.println("\t\tTotal Number of Block Threads: " + Arrays.toString(limits.getDeviceMaxWorkGroupSize()));
        System.out.println("\t\tMax WorkGroup Configuration: " + Arrays.toString(limits.getDeviceMaxWorkItemSizes()));
        System.out.println("\t\tDevice OpenCL C version: " + device.getDeviceOpenCLCVersion());
        System.out.println();
    }

    private static String size(long bytes) {
        return TornadoAPIUtils.humanReadableByteCount(bytes, false);
    }
}
