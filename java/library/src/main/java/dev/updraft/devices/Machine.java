package dev.updraft.devices;

import dev.updraft.bridge.NativeEngine;
import dev.updraft.config.Flags;
import dev.updraft.engine.Device;
import dev.updraft.engine.Engine;
import dev.updraft.engine.Log;
import dev.updraft.jvm.JvmEngine;
import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicBoolean;
import org.jspecify.annotations.Nullable;
import uk.ac.manchester.tornado.api.TornadoBackend;
import uk.ac.manchester.tornado.api.TornadoRuntime;
import uk.ac.manchester.tornado.api.common.TornadoDevice;
import uk.ac.manchester.tornado.api.enums.TornadoVMBackendType;
import uk.ac.manchester.tornado.api.exceptions.TornadoBackendNotFound;
import uk.ac.manchester.tornado.api.exceptions.TornadoRuntimeException;

/**
 * The devices of this machine. Drivers start as late as possible: the default device needs only its own.
 *
 * <p>The JVM device is listed only where there is no other, because programs that loop over every backend mean
 * accelerators.
 */
public final class Machine implements TornadoRuntime {
    private static final Machine INSTANCE = new Machine();

    private final AtomicBoolean starting = new AtomicBoolean();
    private @Nullable Engine engine;
    private volatile @Nullable Device preferred;

    /** The count of losses when that was chosen. */
    private volatile int losses;

    private volatile @Nullable List<Backend> backends;

    private Machine() {}

    /** Returns the one instance. */
    public static Machine get() {
        return INSTANCE;
    }

    /** Starts the best device on another thread, so that it is ready by the time the program has built its plan. */
    public void startInBackground() {
        if (preferred == null && !starting.getAndSet(true)) {
            new Starter().start();
        }
    }

    private static final class Starter extends Thread {
        Starter() {
            super(null, null, "updraft-start", 0, false);
            setDaemon(true);
        }

        @Override
        public void run() {
            try {
                INSTANCE.preferred();
            } catch (RuntimeException e) {
                // The thread that needs the device tries again, and gets the exception where it can be handled.
                INSTANCE.starting.set(false);
            }
        }
    }

    /** Returns the engine that runs tasks on a device. */
    public Engine engineOf(Device device) {
        return device.id() < 0 ? JvmEngine.INSTANCE : engine();
    }

    private synchronized Engine engine() {
        if (engine == null) {
            if (Flags.isOn("tornado.virtual.device", false)) {
                throw new TornadoRuntimeException(
                        "Updraft has no virtual devices. To see the code for a GPU that is not"
                                + " here, use -Dupdraft.dump=DIR with -Dupdraft.dump.target instead of -Dtornado.virtual.device.");
            }
            engine = Flags.isJvmOnly() ? JvmEngine.INSTANCE : loadNative();
        }
        return engine;
    }

    private static Engine loadNative() {
        try {
            return NativeEngine.load();
        } catch (UnsatisfiedLinkError e) {
            Log.notice("Tasks run on the JVM: " + e.getMessage());
            return JvmEngine.INSTANCE;
        }
    }

    /** Returns the best device, whatever has been made the default since. */
    public Device preferred() {
        Device known = preferred;
        return known == null || losses != NativeEngine.losses() ? findPreferred() : known;
    }

    private synchronized Device findPreferred() {
        Device found = preferred;
        int now = NativeEngine.losses();
        if (found == null || losses != now) {
            Device before = found;
            List<Device> best = engine().preferredDevice();
            found = best.isEmpty() ? JvmEngine.device() : best.getFirst();
            if (before == null && best.isEmpty() && !problems().isEmpty()) {
                doWithoutDevices(String.join("; ", problems()));
            } else if (before != null && before.id() != found.id()) {
                String loss = before.name() + " has been lost";
                if (best.isEmpty()) {
                    doWithoutDevices(loss);
                } else {
                    Log.notice(loss + ", so new plans run on " + found.name() + ".");
                }
            }
            preferred = found;
            losses = now;
        }
        return found;
    }

    private static void doWithoutDevices(String cause) {
        if (!Flags.isOn("tornado.recover.bailout", true)) {
            throw new TornadoRuntimeException(
                    "No device can be used: " + cause + ". To run on the JVM instead, set -Dupdraft.device=jvm.");
        }
        Log.notice("Tasks run on the JVM: " + cause);
    }

    /** Returns the default device if it may differ from {@link #preferred()}, or else null. Starts no needless driver. */
    public @Nullable Device chosenDefault() {
        int backend = Flags.index("tornado.backend");
        int device = Flags.index("tornado.device");
        return backends == null && backend == 0 && device == 0 ? null : device(backend, device);
    }

    /** Returns the device on which tasks run unless another is chosen. */
    public Device defaultDevice() {
        Device chosen = chosenDefault();
        return chosen == null ? preferred() : chosen;
    }

    /** Returns a device by its indices. */
    public Device device(int backend, int device) {
        boolean first = backends == null && backend == 0 && device == 0;
        return first ? preferred() : DeviceHandle.of(getBackend(backend).getDevice(device));
    }

    /** Tells whether a device is known to be {@code 0:0} with no need to start the other drivers. */
    boolean isPlainlyFirst(Device device) {
        return backends == null && device.id() == preferred().id();
    }

    /** Says, one line each, why drivers that were found cannot be used. */
    public List<String> problems() {
        return engine().problems();
    }

    /** Returns the backends in index order. */
    public List<Backend> backends() {
        List<Backend> known = backends;
        return known == null ? findBackends() : known;
    }

    private synchronized List<Backend> findBackends() {
        List<Backend> found = backends;
        if (found == null) {
            List<Device> devices = engine().devices();
            Map<TornadoVMBackendType, List<Device>> byType = new LinkedHashMap<>();
            for (Device device : devices.isEmpty() ? List.of(JvmEngine.device()) : devices) {
                byType.computeIfAbsent(device.backend(), type -> new ArrayList<>())
                        .add(device);
            }
            found = byType.values().stream().map(Backend::new).toList();
            backends = found;
        }
        return found;
    }

    Backend backendOf(Device device) {
        for (Backend backend : backends()) {
            if (backend.getBackendType() == device.backend()) {
                return backend;
            }
        }
        return new Backend(List.of(device));
    }

    @Override
    public TornadoBackend getBackend(int index) {
        return backends().get(checked(index));
    }

    private int checked(int index) {
        if (index < 0 || index >= backends().size()) {
            throw new TornadoBackendNotFound("There is no backend " + index + ". This machine has " + backends()
                    + ", counted from 0; see tornado --devices.");
        }
        return index;
    }

    @Override
    public synchronized void setDefaultBackend(int index) {
        List<Backend> swapped = new ArrayList<>(backends());
        Collections.swap(swapped, 0, checked(index));
        backends = List.copyOf(swapped);
    }

    @Override
    public TornadoVMBackendType getBackendType(int index) {
        return getBackend(index).getBackendType();
    }

    @Override
    public <D extends TornadoBackend> D getBackend(Class<D> type) {
        return type.cast(getBackend(getBackendIndex(type)));
    }

    @Override
    public <D extends TornadoBackend> int getBackendIndex(Class<D> type) {
        if (!type.isAssignableFrom(Backend.class)) {
            throw new TornadoBackendNotFound(
                    "No backend is a " + type.getName() + ". Choose one by its getBackendType() instead.");
        }
        return 0;
    }

    @Override
    public int getNumBackends() {
        return backends().size();
    }

    @Override
    public TornadoDevice getDefaultDevice() {
        return new DeviceHandle(defaultDevice());
    }

    @Override
    public boolean isProfilerEnabled() {
        return Flags.isOn("tornado.profiler", false);
    }

    @Override
    public boolean isPowerMonitoringEnabled() {
        return false;
    }

    @Override
    public long getPowerMetric() {
        return -1;
    }
}
