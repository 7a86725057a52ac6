package dev.updraft.jvm;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static uk.ac.manchester.tornado.api.enums.DataTransferMode.EVERY_EXECUTION;

import dev.updraft.Updraft;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.FileTime;
import java.time.Instant;
import java.util.function.Supplier;
import javax.tools.ToolProvider;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.TornadoExecutionPlan;
import uk.ac.manchester.tornado.api.common.TornadoFunctions.Task2;

/** The JVM device runs the class that was loaded, whatever its file holds now. */
class ClassFilesTest {
    private static final String SOURCE = """
            import uk.ac.manchester.tornado.api.annotations.*;
            import uk.ac.manchester.tornado.api.common.TornadoFunctions.Task2;
            public class Edited implements java.util.function.Supplier<Task2<int[], int[]>> {
                private int value() { return VALUE; }
                private void fill(int[] out, @Reduce int[] total) {
                    for (@Parallel int i = 0; i < out.length; i++) out[i] = VALUE + value();
                    for (@Parallel int i = 0; i < out.length; i++) total[0] += out[i];
                }
                public Task2<int[], int[]> get() { return this::fill; }
            }
            """;

    @TempDir
    Path folder;

    private void compile(int value) throws Exception {
        Path source = Files.writeString(folder.resolve("Edited.java"), SOURCE.replace("VALUE", "" + value));
        String library = Path.of(Updraft.class
                        .getProtectionDomain()
                        .getCodeSource()
                        .getLocation()
                        .toURI())
                .toString();
        String[] arguments = {
            "-source", "8", "-target", "8", "-Xlint:-options", "-proc:none", "-cp", library, source.toString()
        };
        assertEquals(0, ToolProvider.getSystemJavaCompiler().run(null, null, null, arguments));
    }

    @ParameterizedTest
    @ValueSource(booleans = {false, true})
    @SuppressWarnings("unchecked") // The class is known only by name.
    void theLoadedCodeRuns(boolean edited) throws Exception {
        compile(1);
        Files.setLastModifiedTime(folder.resolve("Edited.class"), FileTime.from(Instant.EPOCH));
        try (var loader = new URLClassLoader(
                new URL[] {folder.toUri().toURL()}, getClass().getClassLoader())) {
            Class<?> type = loader.loadClass("Edited");
            var kernel = ((Supplier<Task2<int[], int[]>>) type.getConstructor().newInstance()).get();
            if (edited) {
                compile(100);
            }
            int[] total = {5};
            TaskGraph graph =
                    new TaskGraph("g").task("t", kernel, new int[1000], total).transferToHost(EVERY_EXECUTION, total);
            new TornadoExecutionPlan(graph.snapshot())
                    .withDevice(Updraft.jvmDevice())
                    .withWarmUpIterations(2);
            assertEquals(2005, total[0]);
            Code code = ClassFiles.find(type, "fill", "([I[I)V");
            assertEquals(!edited, code != null && Outliner.outline(code) != null);
        }
    }
}
