package uk.ac.manchester.tornado.api;

import dev.updraft.devices.Machine;
import java.util.List;
import java.util.Locale;
import java.util.function.Predicate;
import java.util.stream.Stream;
import uk.ac.manchester.tornado.api.common.TornadoDevice;
import uk.ac.manchester.tornado.api.enums.TornadoDeviceType;

/** Searches the backends and devices of this machine. */
public class TornadoDeviceMap {
    /** Creates a view of this machine. */
    public TornadoDeviceMap() {}

    /** Returns the number of backends. */
    public int getNumBackends() {
        return getAllBackends().size();
    }

    /** Returns the backends in index order. */
    public List<TornadoBackend> getAllBackends() {
        return List.copyOf(Machine.get().backends());
    }

    /** Returns the backends that pass a test. */
    public List<TornadoBackend> getBackendsWithPredicate(Predicate<? super TornadoBackend> test) {
        return getAllBackends().stream().filter(test).toList();
    }

    /** Returns the backends that have a device which passes a test. */
    public List<TornadoBackend> getBackendsWithDevicePredicate(Predicate<? super TornadoDevice> test) {
        return getBackendsWithPredicate(
                backend -> backend.getAllDevices().stream().anyMatch(test));
    }

    /** Returns the devices whose name contains the text, in any letter case. */
    public Stream<TornadoDevice> getDevicesByName(String text) {
        String wanted = text.strip().toLowerCase(Locale.ROOT);
        return devices()
                .filter(device ->
                        device.getDeviceName().toLowerCase(Locale.ROOT).contains(wanted));
    }

    /** Returns the devices of a type. */
    public Stream<TornadoDevice> getDevicesByType(TornadoDeviceType type) {
        return devices().filter(device -> type == TornadoDeviceType.ALL || device.getDeviceType() == type);
    }

    private Stream<TornadoDevice> devices() {
        return getAllBackends().stream().flatMap(backend -> backend.getAllDevices().stream());
    }
}
