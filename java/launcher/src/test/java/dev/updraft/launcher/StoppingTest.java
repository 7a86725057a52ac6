package dev.updraft.launcher;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.locks.LockSupport;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class StoppingTest {
    /** Waits to be stopped, and then takes a while to write the file that it is given. */
    public static final class SlowToStop {
        public static void main(String[] args) throws InterruptedException {
            Runtime.getRuntime().addShutdownHook(new Thread(() -> save(Path.of(args[0]))));
            System.out.println("ready");
            Thread.sleep(60_000);
        }

        private static void save(Path file) {
            LockSupport.parkNanos(500_000_000);
            try {
                Files.createFile(file);
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
        }
    }

    @Test
    void aStoppedLauncherWaitsForItsProgram(@TempDir Path folder) throws Exception {
        String classes = System.getProperty("java.class.path");
        Path saved = folder.resolve("saved");
        List<String> command = Installation.java(List.of(
                "-Dupdraft.home=" + folder,
                "-cp",
                classes,
                RunCommand.class.getName(),
                "-cp",
                classes,
                SlowToStop.class.getName(),
                saved.toString()));
        Process launcher = new ProcessBuilder(command).start();
        assertEquals("ready", launcher.inputReader().readLine());
        launcher.toHandle().destroy();
        launcher.waitFor();
        assertTrue(Files.exists(saved));
    }
}
