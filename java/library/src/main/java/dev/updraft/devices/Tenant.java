package dev.updraft.devices;

import dev.updraft.engine.Device;
import java.util.Collections;
import java.util.Set;
import java.util.WeakHashMap;

/** Something that keeps memory on devices, and gives it up when one of them is cleaned. */
public abstract class Tenant {
    private static final Set<Tenant> ALL = Collections.synchronizedSet(Collections.newSetFromMap(new WeakHashMap<>()));

    /** Creates one that no device knows of yet. */
    protected Tenant() {}

    /** Starts listening for devices that are cleaned. That does not keep this object alive. */
    protected final void moveIn() {
        ALL.add(this);
    }

    /** Stops listening. */
    protected final void moveOut() {
        ALL.remove(this);
    }

    /** Frees whatever this has on a device. */
    protected abstract void vacate(Device device);

    static void vacateAll(Device device) {
        for (Tenant tenant : ALL.toArray(new Tenant[0])) {
            tenant.vacate(device);
        }
    }
}
