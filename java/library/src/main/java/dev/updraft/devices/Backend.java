package dev.updraft.devices;

import dev.updraft.engine.Device;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import uk.ac.manchester.tornado.api.TornadoBackend;
import uk.ac.manchester.tornado.api.common.TornadoDevice;
import uk.ac.manchester.tornado.api.enums.TornadoDeviceType;
import uk.ac.manchester.tornado.api.enums.TornadoVMBackendType;
import uk.ac.manchester.tornado.api.exceptions.TornadoDeviceNotFound;

/** The devices that take one kind of code. There is at least one. */
public final class Backend implements TornadoBackend {
    private volatile List<TornadoDevice> devices;

    Backend(List<Device> members) {
        List<TornadoDevice> handles = new ArrayList<>();
        for (Device device : members) {
            handles.add(new DeviceHandle(device));
        }
        devices = List.copyOf(handles);
    }

    List<String> platforms() {
        return devices.stream().map(TornadoDevice::getPlatformName).distinct().toList();
    }

    @Override
    public TornadoDevice getDefaultDevice() {
        return devices.getFirst();
    }

    @Override
    public synchronized void setDefaultDevice(int index) {
        List<TornadoDevice> swapped = new ArrayList<>(devices);
        Collections.swap(swapped, 0, checked(index));
        devices = List.copyOf(swapped);
    }

    @Override
    public int getNumDevices() {
        return devices.size();
    }

    @Override
    public int getNumPlatforms() {
        return platforms().size();
    }

    @Override
    public TornadoDevice getDevice(int index) {
        return devices.get(checked(index));
    }

    private int checked(int index) {
        if (index < 0 || index >= devices.size()) {
            throw new TornadoDeviceNotFound("Backend " + getName() + " has no device " + index + ". It has " + devices
                    + ", counted from 0; see tornado --devices.");
        }
        return index;
    }

    @Override
    public List<TornadoDevice> getAllDevices() {
        return devices;
    }

    @Override
    public TornadoDeviceType getTypeDefaultDevice() {
        return getDefaultDevice().getDeviceType();
    }

    @Override
    public String getName() {
        return getBackendType().name();
    }

    @Override
    public TornadoVMBackendType getBackendType() {
        return getDefaultDevice().getTornadoVMBackend();
    }

    @Override
    public String toString() {
        return getName();
    }
}
