package dev.updraft.bridge;

import dev.updraft.engine.Device;
import dev.updraft.engine.Engine;
import dev.updraft.engine.Graph;
import dev.updraft.engine.Session;
import dev.updraft.memory.Segments;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import org.jspecify.annotations.Nullable;
import uk.ac.manchester.tornado.api.enums.TornadoDeviceType;
import uk.ac.manchester.tornado.api.enums.TornadoVMBackendType;

/** Executes plans on the devices that the native library finds. */
public final class NativeEngine implements Engine {
    private static volatile @Nullable NativeEngine loaded;

    private static final AtomicInteger LOSSES = new AtomicInteger();

    private NativeEngine() {}

    static void noteLoss() {
        LOSSES.incrementAndGet();
    }

    /**
     * Counts the calls that have failed because their device was lost.
     *
     * @return a number that changes whenever the preferred device may have
     */
    public static int losses() {
        return LOSSES.get();
    }

    /**
     * Loads the native library, unless that has been done. No driver starts yet.
     *
     * @return the engine
     * @throws UnsatisfiedLinkError with a one-line reason, if the library cannot be loaded
     */
    public static synchronized NativeEngine load() {
        NativeEngine engine = loaded;
        if (engine == null) {
            String problem = NativeLibrary.load();
            if (problem != null) {
                throw new UnsatisfiedLinkError(problem);
            }
            Segments.allocateLargeArraysWith(new MappedArrays());
            engine = new NativeEngine();
            loaded = engine;
        }
        return engine;
    }

    /**
     * Counts the kernels launched so far.
     *
     * @return the number of launches on all devices but the JVM
     */
    public static long launchCount() {
        return loaded == null ? 0 : Native.launchCount();
    }

    @Override
    public List<Device> preferredDevice() {
        return describe(losses() == 0 ? Native.preferredDevice() : Native.survivingDevice());
    }

    @Override
    public List<Device> devices() {
        return describe(Native.devices());
    }

    @Override
    public List<String> problems() {
        return List.of(Native.problems());
    }

    @Override
    public Session open(List<Graph> graphs) {
        return NativeSession.open(graphs);
    }

    private static List<Device> describe(long[] ids) {
        List<Device> devices = new ArrayList<>();
        for (long id : ids) {
            devices.add(describe((int) id));
        }
        return devices;
    }

    private static Device describe(int id) {
        String[] names = Native.deviceNames(id);
        long[] numbers = Native.deviceNumbers(id);
        return new Device(
                id,
                TornadoVMBackendType.valueOf(names[0]),
                names[1],
                names[2],
                names[3],
                names[4],
                TornadoDeviceType.valueOf(names[5]),
                numbers[0],
                numbers[1],
                numbers[2],
                numbers[3],
                (int) numbers[4],
                (int) numbers[5],
                (int) numbers[6],
                Arrays.copyOfRange(numbers, 7, 10),
                numbers[10] != 0);
    }
}
