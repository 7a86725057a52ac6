package dev.updraft.jvm;

import dev.updraft.engine.Device;
import dev.updraft.engine.Engine;
import dev.updraft.engine.Graph;
import dev.updraft.engine.Session;
import java.util.List;
import java.util.concurrent.atomic.LongAdder;
import org.jspecify.annotations.Nullable;
import uk.ac.manchester.tornado.api.enums.TornadoDeviceType;
import uk.ac.manchester.tornado.api.enums.TornadoVMBackendType;
import uk.ac.manchester.tornado.api.exceptions.TornadoRuntimeException;

/**
 * The JVM as a device. Tasks run on the host's own objects. Work-groups, and the parallel loops that are proved
 * independent, use every core.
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

    /** Returns the type that a lambda's method returns, or null for another class and if that cannot be told. */
    public static @Nullable Class<?> resultOfLambda(Class<?> code) {
        Lambda lambda = Lambda.of(code);
        return lambda == null ? null : lambda.method().type().returnType();
    }

    /** Returns the number of times that a task has run here. */
    public long launches() {
        return launches.sum();
    }

    @Override
    public Session open(List<Graph> graphs) {
        return open(graphs, (_, _) -> false);
    }

    /** Opens a plan whose tasks run here only if another device does not take them. */
    public JvmSession open(List<Graph> graphs, JvmSession.Elsewhere elsewhere) {
        if (ModuleLayer.boot().findModule("jdk.unsupported").isEmpty()) {
            throw new TornadoRuntimeException("The JVM device needs the module jdk.unsupported, which this Java runtime"
                    + " lacks. Add it to jlink's --add-modules.");
        }
        return new JvmSession(graphs, elsewhere, launches);
    }
}
