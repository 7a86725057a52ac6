package dev.updraft.observe;

import dev.updraft.devices.DeviceHandle;
import dev.updraft.engine.Event;
import dev.updraft.engine.Event.Kind;
import dev.updraft.engine.Grid;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.Map;

/** The profiler's JSON and the thread info, with TornadoVM's keys and layout. */
final class Reports {
    private Reports() {}

    static String execution(Subject graph, Profile profile) {
        Map<String, Object> json = new LinkedHashMap<>();
        put(json, "TOTAL_TASK_GRAPH_TIME", profile.total());
        put(json, "TOTAL_KERNEL_TIME", profile.time(Kind.LAUNCH));
        put(json, "TOTAL_GRAAL_COMPILE_TIME", profile.time(Kind.COMPILE));
        put(json, "TOTAL_CODE_GENERATION_TIME", profile.time(Kind.EMIT));
        put(json, "TOTAL_DRIVER_COMPILE_TIME", profile.time(Kind.BUILD));
        put(json, "TOTAL_BYTE_CODE_GENERATION", 0);
        put(json, "TOTAL_DISPATCH_KERNEL_TIME", profile.dispatch(Kind.LAUNCH));
        put(
                json,
                "TOTAL_DISPATCH_DATA_TRANSFERS_TIME",
                profile.dispatch(Kind.UPLOAD) + profile.dispatch(Kind.DOWNLOAD));
        put(json, "COPY_IN_TIME", profile.time(Kind.UPLOAD));
        put(json, "COPY_OUT_TIME", profile.time(Kind.DOWNLOAD));
        put(json, "TOTAL_COPY_IN_SIZE_BYTES", profile.bytes(Kind.UPLOAD));
        put(json, "TOTAL_COPY_OUT_SIZE_BYTES", profile.bytes(Kind.DOWNLOAD));
        put(json, "ALLOCATION_BYTES", profile.bytes(Kind.ALLOCATE));
        Map<Integer, Profile> byTask = profile.byTask();
        for (int task = 0; task < graph.tasks().size(); task++) {
            json.put(
                    graph.tasks().get(task),
                    task(new DeviceHandle(graph.devices().get(task)), byTask.getOrDefault(task, Profile.EMPTY)));
        }
        return Json.indented(Map.of(graph.name(), json)) + "\n";
    }

    private static Map<String, Object> task(DeviceHandle device, Profile profile) {
        Map<String, Object> json = new LinkedHashMap<>();
        json.put("BACKEND", device.getTornadoVMBackend().name());
        json.put(
                "METHOD",
                profile.events().stream()
                        .map(Event::label)
                        .filter(label -> !label.isEmpty())
                        .findFirst()
                        .orElse(""));
        json.put("DEVICE_ID", device.getBackendIndex() + ":" + device.getDeviceIndex());
        json.put("DEVICE", device.getDeviceName());
        json.put("POWER_USAGE_mW", "n/a");
        put(json, "TASK_KERNEL_TIME", profile.time(Kind.LAUNCH));
        put(json, "TASK_COMPILE_GRAAL_TIME", profile.time(Kind.COMPILE));
        put(json, "TASK_CODE_GENERATION_TIME", profile.time(Kind.EMIT));
        put(json, "TASK_COMPILE_DRIVER_TIME", profile.time(Kind.BUILD));
        return json;
    }

    /** Describes a download that was asked for after an execution. */
    static String download(Subject graph, Profile profile) {
        Map<String, Object> json = new LinkedHashMap<>();
        put(json, "COPY_OUT_TIME_SYNC", profile.time(Kind.DOWNLOAD));
        put(json, "COPY_OUT_SIZE_BYTES_SYNC", profile.bytes(Kind.DOWNLOAD));
        return Json.indented(Map.of(graph.name(), json)) + "\n";
    }

    private static void put(Map<String, Object> json, String key, long value) {
        json.put(key, Long.toString(value));
    }

    static String threadInfo(Subject graph, Event launch) {
        DeviceHandle device = new DeviceHandle(graph.devices().get(Math.max(launch.task(), 0)));
        Grid grid = launch.grid();
        int axes = Math.max(grid.dimensions(), 1);
        long[] local =
                Arrays.stream(grid.local()).map(size -> Math.max(size, 1)).toArray();
        long[] groups = new long[axes];
        Arrays.setAll(groups, axis -> Math.ceilDiv(grid.global()[axis], local[axis]));
        return "Task info: " + graph.ownerOf(launch)
                + "\n\tBackend           : " + device.getTornadoVMBackend()
                + "\n\tDevice            : " + device
                + "\n\tDims              : " + axes
                + "\n\tGlobal work offset: " + Arrays.toString(Arrays.copyOf(grid.offset(), axes))
                + "\n\tGlobal work size  : " + Arrays.toString(Arrays.copyOf(grid.global(), axes))
                + "\n\tLocal  work size  : " + Arrays.toString(local)
                + "\n\tNumber of workgroups  : " + Arrays.toString(groups)
                + "\n";
    }
}
