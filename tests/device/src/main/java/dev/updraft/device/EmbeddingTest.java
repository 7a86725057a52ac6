package dev.updraft.device;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assumptions.assumeFalse;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.io.File;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.enums.TornadoDeviceType;
import uk.ac.manchester.tornado.api.enums.TornadoVMBackendType;
import uk.ac.manchester.tornado.api.runtime.TornadoRuntimeProvider;

/** The native library as a guest in JVMs that are set up in other ways. */
class EmbeddingTest {
    @TempDir
    Path folder;

    /** Runs an {@link EmbeddedProgram}, which must print nothing but "ok". */
    private void assertRuns(String program, String... options) throws Exception {
        assertEquals("ok", outputOf(program, options));
    }

    private String outputOf(String program, String... options) throws Exception {
        TornadoVMBackendType backend =
                TornadoRuntimeProvider.getTornadoRuntime().getBackendType(0);
        assumeFalse(backend == TornadoVMBackendType.JAVA, "the JVM device runs no native code");
        List<String> command = new ArrayList<>(List.of(options));
        command.addFirst(Path.of(System.getProperty("java.home"), "bin", "java").toString());
        command.addAll(List.of("--enable-native-access=ALL-UNNAMED", "-Dtornado.recover.bailout=false", "-Xmx256m"));
        if (System.getProperty("updraft.library") != null) {
            command.add("-Dupdraft.library=" + System.getProperty("updraft.library"));
        }
        String classPath = pathOf(TaskGraph.class) + File.pathSeparator + pathOf(EmbeddedProgram.class);
        command.addAll(List.of("-cp", classPath, EmbeddedProgram.class.getName(), program));
        Path output = Files.createTempFile(folder, "output", ".txt");
        Process process = new ProcessBuilder(command)
                .directory(folder.toFile())
                .redirectErrorStream(true)
                .redirectOutput(output.toFile())
                .start();
        try {
            assertTrue(process.waitFor(2, TimeUnit.MINUTES), "the program hangs");
        } finally {
            process.destroyForcibly();
        }
        assertEquals(0, process.exitValue(), Files.readString(output));
        return Files.readString(output).strip();
    }

    private static Path pathOf(Class<?> type) throws Exception {
        return Path.of(EmbeddedProgram.locationOf(type).toURI());
    }

    @Test
    void theSanitizerReportsEachKindOfRaceWithBothLines() throws Exception {
        assertRuns("races", "-Dupdraft.sanitize=true");
    }

    @Test
    void driverSettingsMayFollowTheFirstArray() throws Exception {
        assertEquals(
                List.of("CUDA Updraft interpreter", "ok"),
                outputOf("late").lines().toList());
    }

    @ParameterizedTest
    @ValueSource(strings = {"G1", "Z", "Parallel"})
    void checkedJniFindsNothingUnderAnyCollector(String collector) throws Exception {
        assertRuns("collect", "-Xcheck:jni", "-XX:+Use" + collector + "GC");
    }

    @Test
    void theJvmMayExitDuringBuildsAndLaunches() throws Exception {
        assertRuns("exit", "-Dupdraft.cache=false");
    }

    @Test
    void theJvmMayExitWhileAPlanIsTuned() throws Exception {
        String cache = "-Dupdraft.cache.dir=" + folder.resolve("cache");
        assertRuns("tune", cache, "-Dupdraft.tuning=false");
        assertRuns("tune", cache);
    }

    @Test
    void anEndlessKernelDoesNotKeepTheJvmFromExiting() throws Exception {
        TornadoDeviceType type =
                TornadoRuntimeProvider.getTornadoRuntime().getDefaultDevice().getDeviceType();
        assumeTrue(type == TornadoDeviceType.CPU, "the kernel would keep a GPU from others");
        assertRuns("endless");
    }

    @Test
    void shutdownHooksMayUsePlans() throws Exception {
        assertEquals(
                List.of("ok", "hook"),
                outputOf("hook", "--add-opens=java.base/java.lang=ALL-UNNAMED")
                        .lines()
                        .toList());
    }

    @Test
    void droppedPlansAndArraysCauseCollections() throws Exception {
        assertRuns("drop", "-XX:+UseSerialGC", "-Xmn200m", "-XX:MaxDirectMemorySize=4g");
    }

    @Test
    void uploadingWhatAnotherPlanKeepsGetsANotice() throws Exception {
        String output = outputOf("stale");
        assertTrue(output.contains("graph keeper of another plan") && output.contains("consumeFromDevice"), output);
    }

    @Test
    void severalClassLoadersWorkAndCanBeUnloaded() throws Exception {
        assertRuns("reload");
    }

    @Test
    void classLoadersThatStartTogetherFindTheSameDevice() throws Exception {
        assertRuns("together");
    }

    @Test
    void anyNameIsHarmlessInFileNames() throws Exception {
        Path dump = folder.resolve("dump");
        String output =
                outputOf("work", "-Dtornado.debug=true", "-Djava.io.tmpdir=" + folder, "-Dupdraft.dump=" + dump);
        List<Path> modules = output.lines()
                .filter(line -> line.contains("-File : "))
                .map(line -> Path.of(line.substring(line.indexOf(" : ") + 3)))
                .toList();
        assertEquals(2, modules.size(), output);
        for (Path module : modules) {
            assertEquals(2, folder.relativize(module.normalize()).getNameCount());
            assertTrue(Files.size(module) > 0);
        }
        try (Stream<Path> files = Files.list(dump)) {
            assertEquals(4, files.count());
        }
    }

    @Test
    void theLibraryLeavesNothingInAnAwkwardTemporaryFolder() throws Exception {
        Path temporary = Files.createDirectory(folder.resolve("my temp 'files'"));
        assertRuns("work", "-Djava.io.tmpdir=" + temporary, "-Duser.home=" + folder.resolve("missing"));
        try (Stream<Path> left = Files.list(temporary)) {
            assertEquals(List.of(), left.toList());
        }
    }
}
