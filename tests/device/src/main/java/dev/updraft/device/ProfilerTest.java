package dev.updraft.device;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static uk.ac.manchester.tornado.api.enums.DataTransferMode.EVERY_EXECUTION;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Collections;
import java.util.List;
import jdk.jfr.Recording;
import jdk.jfr.consumer.RecordingFile;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import uk.ac.manchester.tornado.api.ImmutableTaskGraph;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.TornadoExecutionPlan;
import uk.ac.manchester.tornado.api.TornadoProfilerResult;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.enums.ProfilerMode;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;

/** The profiler, thread info, the timeline and JFR events. */
class ProfilerTest {
    private static final long ARRAY_BYTES = 4 * 4096 + IntArray.ARRAY_HEADER;

    private static void negate(IntArray from, IntArray to) {
        for (@Parallel int i = 0; i < from.getSize(); i++) {
            to.set(i, -from.get(i));
        }
    }

    private static ImmutableTaskGraph graph(String name) {
        IntArray from = new IntArray(4096);
        IntArray to = new IntArray(4096);
        return new TaskGraph(name)
                .transferToDevice(EVERY_EXECUTION, from)
                .task("t0", ProfilerTest::negate, from, to)
                .transferToHost(EVERY_EXECUTION, to)
                .snapshot();
    }

    @Test
    void resultsDescribeTheLastExecution() throws Exception {
        try (var plan = new TornadoExecutionPlan(graph("s0"))) {
            TornadoProfilerResult profile =
                    plan.withProfiler(ProfilerMode.SILENT).execute().getProfilerResult();
            assertTrue(profile.getTornadoCompilerTime() > 0);
            plan.execute();
            assertEquals(ARRAY_BYTES, profile.getTotalBytesCopyIn());
            assertEquals(ARRAY_BYTES, profile.getTotalBytesCopyOut());
            assertEquals(2 * ARRAY_BYTES, profile.getTotalDeviceMemoryUsage());
            assertTrue(profile.getDeviceKernelTime() > 0 && profile.getTotalTime() > 0);
            assertEquals(
                    2,
                    profile.getProfileLog()
                            .lines()
                            .filter(line -> line.contains("\"s0.t0\": {"))
                            .count());
            plan.withoutProfiler().execute();
            assertEquals(0, profile.getTotalTime());
        }
    }

    @Test
    void namesStayTextInJson() throws Exception {
        try (var plan = new TornadoExecutionPlan(graph("a\"b\\\né"))) {
            String json = Console.during(plan.withProfiler(ProfilerMode.CONSOLE)::execute)
                    .out();
            assertTrue(json.contains("\"a\\\"b\\\\\\u000a\\u00e9.t0\": {"), json);
            assertTrue(json.matches("(?s).*\"METHOD\": \"[^\"]*negate\".*"), json);
        }
    }

    @Test
    void theDumpFileTakesTheConsolesPlace(@TempDir Path folder) throws Exception {
        Path file = folder.resolve("my profile.json");
        try (var plan = Console.planWith("tornado.profiler.dump.dir", file.toString(), graph("s0"))) {
            assertEquals(
                    "",
                    Console.during(plan.withProfiler(ProfilerMode.CONSOLE)::execute)
                            .out());
            assertEquals(plan.getPlanResult(0).getProfilerResult().getProfileLog(), Files.readString(file));
        }
    }

    @Test
    void threadInfoCanBeSwitched() throws Exception {
        try (var plan = new TornadoExecutionPlan(graph("s0"))) {
            String info = Console.during(plan.withThreadInfo()::execute).out();
            assertTrue(
                    info.startsWith("Task info: s0.t0\n\tBackend           : "
                            + plan.getDevice(0).getTornadoVMBackend()),
                    info);
            assertEquals("", Console.during(plan.withoutThreadInfo()::execute).out());
        }
    }

    @Test
    void theTimelineIsWholeAfterEveryExecution(@TempDir Path folder) throws Exception {
        Path file = folder.resolve("timeline.json");
        try (var plan = Console.planWith("updraft.timeline", file.toString(), graph("s0"))) {
            for (int executions = 1; executions <= 2; executions++) {
                plan.execute();
                String json = Files.readString(file);
                assertTrue(json.matches("\\[\n(\\{.*\\},\n)*\\{.*\\}\n\\]\n"), json);
                assertEquals(
                        executions,
                        json.lines()
                                .filter(line -> line.contains("\"launch s0.t0\""))
                                .count());
            }
        }
    }

    @Test
    void aRecordingThatStartsLaterSeesLaunchesAndTransfers(@TempDir Path folder) throws Exception {
        Path file = folder.resolve("events.jfr");
        try (var plan = new TornadoExecutionPlan(graph("s0"));
                var recording = new Recording()) {
            plan.execute();
            recording.start();
            plan.execute();
            recording.dump(file);
        }
        List<String> seen = RecordingFile.readAllEvents(file).stream()
                .filter(event -> event.getEventType().getName().matches("dev.updraft.(Launch|Transfer)"))
                .map(event -> event.hasField("bytes")
                        ? event.getBoolean("toDevice") + " " + event.getLong("bytes")
                        : event.getString("task"))
                .sorted()
                .toList();
        assertEquals(List.of("false " + ARRAY_BYTES, "s0.t0", "true " + ARRAY_BYTES), seen);
    }

    @Test
    void aLongRecordingKeepsOnlyTheCheapEvent(@TempDir Path folder) throws Exception {
        Path file = folder.resolve("events.jfr");
        try (var plan = new TornadoExecutionPlan(graph("s0"));
                var recording = new Recording()) {
            recording.start();
            plan.withWarmUpIterations(150);
            recording.dump(file);
        }
        List<String> names = RecordingFile.readAllEvents(file).stream()
                .map(event -> event.getEventType().getName())
                .toList();
        assertEquals(100, Collections.frequency(names, "dev.updraft.Launch"));
        assertEquals(150, Collections.frequency(names, "dev.updraft.Execution"));
        assertTrue(names.contains("dev.updraft.Compile"));
    }
}
