package dev.updraft.plan;

import dev.updraft.config.Flags;
import dev.updraft.devices.DeviceHandle;
import dev.updraft.devices.Machine;
import dev.updraft.engine.Device;
import dev.updraft.engine.Graph;
import dev.updraft.engine.Options;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import uk.ac.manchester.tornado.api.GridScheduler;
import uk.ac.manchester.tornado.api.WorkerGrid;
import uk.ac.manchester.tornado.api.enums.TornadoVMBackendType;

/** One graph of a plan, with its settings. They start from the system properties, and the plan's lock guards them. */
final class Member {
    final Snapshot snapshot;
    final Graph graph;

    /** Each task's name as {@code "graph.task"}. */
    final List<String> taskNames = new ArrayList<>();

    final Set<Setting> settings = new HashSet<>();
    final Map<TornadoVMBackendType, String> compilerFlags = new HashMap<>();
    long batchBytes;
    long memoryLimit;
    boolean isStoppable;
    volatile @Nullable GridScheduler scheduler;

    private final @Nullable Device[] devices;
    private final boolean checks = Flags.isOn("updraft.checks", true);
    private final boolean debug = Flags.isOn("tornado.debug", false) || Flags.isOn("tornado.fullDebug", false);

    Member(Snapshot snapshot, List<Snapshot> plan) {
        this.snapshot = snapshot;
        graph = snapshot.within(plan);
        devices = new Device[graph.tasks().size()];
        for (int task = 0; task < devices.length; task++) {
            taskNames.add(graph.name() + "." + graph.tasks().get(task).name());
            devices[task] = snapshot.placements().get(task).device();
        }
        for (Setting setting : Setting.values()) {
            if (Flags.isOn(setting.flag, false)) {
                settings.add(setting);
            }
        }
    }

    Device device(int task) {
        Device device = task < devices.length ? devices[task] : null;
        return device == null ? Machine.get().preferred() : device;
    }

    /** Moves a task, and tells whether that changed anything. */
    boolean place(int task, Device device) {
        Device previous = devices[task];
        devices[task] = device;
        return previous == null || previous.id() != device.id();
    }

    /** Sets both sizes, and tells whether that changed anything. */
    boolean setSizes(long batch, long limit) {
        boolean changed = batch != batchBytes || limit != memoryLimit;
        batchBytes = batch;
        memoryLimit = limit;
        return changed;
    }

    @Nullable
    WorkerGrid grid(int task) {
        GridScheduler current = scheduler;
        WorkerGrid grid = current == null ? null : current.get(taskNames.get(task));
        return grid == null ? snapshot.placements().get(task).grid() : grid;
    }

    Options options(boolean observed) {
        List<Integer> ids = new ArrayList<>();
        for (int task = 0; task < devices.length; task++) {
            ids.add(device(task).id());
        }
        boolean fastMath = settings.contains(Setting.FAST_MATH);
        return new Options(
                List.copyOf(ids),
                fastMath || settings.contains(Setting.FMA),
                fastMath,
                checks,
                batchBytes,
                memoryLimit,
                observed || settings.contains(Setting.THREAD_INFO),
                settings.contains(Setting.PRINT_KERNEL),
                debug,
                isStoppable,
                compilerFlags.getOrDefault(device(0).backend(), ""));
    }

    /** Lists the settings as the calls that would make them. */
    void describe(StringBuilder text) {
        text.append("\n -> graph ").append(graph.name());
        for (int task = 0; task < devices.length; task++) {
            if (devices[task] != null) {
                call(text, "withDevice", taskNames.get(task) + ", " + new DeviceHandle(devices[task]));
            }
        }
        for (Setting setting : Setting.values()) {
            if (settings.contains(setting)) {
                call(text, setting.method, "");
            }
        }
        if (scheduler != null) {
            call(text, "withGridScheduler", scheduler.toString());
        }
        if (batchBytes > 0) {
            call(text, "withBatch", batchBytes + " bytes");
        }
        if (memoryLimit > 0) {
            call(text, "withMemoryLimit", memoryLimit + " bytes");
        }
        if (isStoppable) {
            call(text, "withCancellation", "");
        }
        compilerFlags.forEach((backend, flags) -> call(text, "withCompilerFlags", backend + ", " + flags));
    }

    private static void call(StringBuilder text, String method, String arguments) {
        text.append("\n    -> ").append(method).append('(').append(arguments).append(')');
    }
}
