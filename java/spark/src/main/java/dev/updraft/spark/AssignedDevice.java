package dev.updraft.spark;

import java.util.Optional;
import org.apache.spark.TaskContext;
import org.apache.spark.resource.ResourceInformation;
import uk.ac.manchester.tornado.api.TornadoBackend;
import uk.ac.manchester.tornado.api.common.TornadoDevice;
import uk.ac.manchester.tornado.api.runtime.TornadoRuntimeProvider;

/** Finds the device that Spark's resource scheduling gave a task. */
final class AssignedDevice {
    private AssignedDevice() {}

    /** Reads the task's first {@code gpu} address as an index into the default back end's devices. */
    static Optional<TornadoDevice> of(TaskContext task) {
        ResourceInformation gpus = task.resourcesJMap().get("gpu");
        if (gpus == null || gpus.addresses().length == 0) {
            return Optional.empty();
        }
        String address = gpus.addresses()[0].strip();
        TornadoBackend backend = TornadoRuntimeProvider.getTornadoRuntime().getBackend(0);
        if (!address.matches("\\d{1,9}") || Integer.parseInt(address) >= backend.getNumDevices()) {
            throw new IllegalStateException("Spark gave this task the GPU '" + address + "', but the executor has "
                    + backend.getNumDevices() + " " + backend.getName() + " devices, numbered from 0."
                    + " Make the discovery script print the numbers that 'tornado --devices' shows.");
        }
        return Optional.of(backend.getDevice(Integer.parseInt(address)));
    }
}
