package dev.updraft.drivers;

import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.File;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import uk.ac.manchester.tornado.api.TaskGraph;

/**
 * What a program did in a JVM of its own, which is the only place where flags that choose devices take effect. It sees
 * the drivers of {@code ./dev env levelzero}.
 *
 * @param status its exit status
 * @param output its standard output and error
 */
record Child(int status, String output) {
    static Child run(Class<?> program, String argument, String... flags) throws Exception {
        return run(Map.of(), program, argument, flags);
    }

    static Child run(Map<String, String> environment, Class<?> program, String argument, String... flags)
            throws Exception {
        List<String> command = new ArrayList<>();
        command.add(Path.of(System.getProperty("java.home"), "bin", "java").toString());
        command.addAll(List.of("--enable-native-access=ALL-UNNAMED", "-Dtornado.recover.bailout=false"));
        if (System.getProperty("updraft.library") != null) {
            command.add("-Dupdraft.library=" + System.getProperty("updraft.library"));
        }
        command.addAll(List.of(flags));
        command.addAll(List.of("-cp", pathOf(TaskGraph.class) + File.pathSeparator + pathOf(program)));
        command.addAll(List.of(program.getName(), argument));
        Path output = Files.createTempFile("updraft-child", ".txt");
        ProcessBuilder builder =
                new ProcessBuilder(command).redirectErrorStream(true).redirectOutput(output.toFile());
        builder.environment().putAll(environment);
        Process process = builder.start();
        try {
            assertTrue(process.waitFor(3, TimeUnit.MINUTES), "the program hangs");
            return new Child(process.exitValue(), Files.readString(output).strip());
        } finally {
            process.destroyForcibly();
            Files.delete(output);
        }
    }

    private static Path pathOf(Class<?> type) throws Exception {
        return Path.of(type.getProtectionDomain().getCodeSource().getLocation().toURI());
    }

    Child succeeded() {
        assertTrue(status == 0, output);
        return this;
    }

    Child failed() {
        assertTrue(status == 1, output);
        return this;
    }

    Child said(String text) {
        assertTrue(output.contains(text), () -> "no '" + text + "' in:\n" + output);
        return this;
    }
}
