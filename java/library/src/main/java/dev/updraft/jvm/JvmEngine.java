package dev.updraft.jvm;

import dev.updraft.engine.Device;
import dev.updraft.engine.DeviceContents;
import dev.updraft.engine.Engine;
import dev.updraft.engine.Graph;
import dev.updraft.engine.Session;
import java.util.List;
import java.util.concurrent.atomic.LongAdder;
import uk.ac.manchester.tornado.api.enums.TornadoDeviceType;
import uk.ac.manchester.tornado.api.enums.TornadoVMBackendType;
import uk.ac.manchester.tornado.api.exceptions.TornadoRuntimeException;

/**
 * The JVM as a device. Tasks run on shadow copies of their arrays, so that transfer modes mean what they mean on a GPU;
 * parallel loops and work-groups use every core.
 */
public final class JvmEngine implements Engine {
    /** The one instance. */
    public static final JvmEngine INSTANCE = new JvmEngine();

    private static final long LOCAL_MEMORY = 1 << 20;

    private final LongAdder launches = new LongAdder();

    private JvmEngine() {}

    /** Describes the JVM device. */
    public static Device device() {
        long memory = Runtime.getRuntime().maxMemory();
        long side = WorkGroup.MAX_SIZE;
        return new Device(
                -1,
                TornadoVMBackendType.JAVA,
                "JVM",
                "JVM",
                System.getProperty("java.vm.name"),
                Runtime.version().toString(),
                TornadoDeviceType.CPU,
                memory,
                memory,
                LOCAL_MEMORY,
                memory,
                Runtime.getRuntime().availableProcessors(),
                0,
                WorkGroup.MAX_SIZE,
                new long[] {side, side, side},
                true);
    }

    /** Opens a plan that starts with what another engine's session has on its device. */
    public static Session takeOver(List<Graph> graphs, DeviceContents previous) {
        JvmSession session = INSTANCE.session(graphs);
        session.copyFrom(previous);
        return session;
    }

    @Override
    public List<Device> preferredDevice() {
        return devices();
    }

    @Override
    public List<Device> devices() {
        return List.of(device());
    }

    @Override
    public List<String> problems() {
        return List.of();
    }

    /** Returns the number of times that a task has run here. */
    public long launches() {
        return launches.sum();
    }

    @Override
    public Session open(List<Graph> graphs) {
        return session(graphs);
    }

    private JvmSession session(List<Graph> graphs) {
        if (ModuleLayer.boot().findModule("jdk.unsupported").isEmpty()) {
            throw new TornadoRuntimeException("The JVM device needs the module jdk.unsupported, which this Java runtime"
                    + " lacks. Add it to jlink's --add-modules.");
        }
        return new JvmSession(graphs, launches);
    }
}
