package dev.updraft;

import dev.updraft.plan.Require;
import dev.updraft.plan.Scope;

/**
 * Keeps arrays on the device across the calls of {@link Updraft#run} and {@link Updraft#call} that one thread makes.
 *
 * {@snippet :
 * try (DeviceScope scope = Updraft.keep(heat, scratch)) {
 *     for (int step = 0; step < 100; step++) {
 *         Updraft.run(() -> diffuse(heat, scratch));
 *         Updraft.run(() -> diffuse(scratch, heat));
 *     }
 * }
 * }
 *
 * <p>The arrays go to the device once, and what tasks wrote comes back when the scope is closed. In between, the host
 * must {@link #fetch} an array before it reads or changes it, and {@link #update} it after a change.
 */
public final class DeviceScope implements AutoCloseable {
    private final Scope scope;

    DeviceScope(Object[] kept) {
        scope = Scope.open(Require.objects(kept, "keep"));
    }

    /** Brings some of the kept objects up to date on the host. They stay on the device too. */
    public void fetch(Object... objects) {
        for (Object object : Require.objects(objects, "fetch")) {
            scope.fetch(object);
        }
    }

    /** Replaces the device's contents of some of the kept objects by the host's. */
    public void update(Object... objects) {
        for (Object object : Require.objects(objects, "update")) {
            scope.update(object);
        }
    }

    /** Brings back what tasks wrote, and frees the device's memory. Closing it twice is harmless. */
    @Override
    public void close() {
        scope.close();
    }
}
