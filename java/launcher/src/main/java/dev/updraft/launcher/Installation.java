package dev.updraft.launcher;

import java.io.File;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;

/** The folder that holds {@code bin} and {@code lib}, and the JVMs that are started from it. */
record Installation(Path home) {
    /** Returns the one that the start script named. */
    static Installation current() {
        return new Installation(
                Path.of(Objects.requireNonNull(System.getProperty("updraft.home"), "Start this through bin/tornado")));
    }

    String library() {
        return home.resolve("lib/updraft.jar").toString();
    }

    /** Returns the class path of the launcher, JUnit and the device tests. */
    String tools() {
        return home.resolve("lib/tools") + File.separator + "*";
    }

    static String joinPaths(String... paths) {
        return String.join(File.pathSeparator, paths);
    }

    /** Returns the command that runs this JVM's {@code java} with the given arguments. */
    static List<String> java(List<String> arguments) {
        var command = new ArrayList<>(arguments);
        command.addFirst(Path.of(System.getProperty("java.home"), "bin", "java").toString());
        return command;
    }

    /** Runs a command on this terminal and returns its exit code, which is 128 plus the signal if one ended it. */
    static int run(List<String> command) throws IOException, InterruptedException {
        Process child = new ProcessBuilder(command).inheritIO().start();
        // Whoever stops the launcher means to stop the program. It waits, since a container ends with its first
        // process.
        Runtime.getRuntime().addShutdownHook(new Thread(() -> {
            child.destroy();
            child.onExit().join();
        }));
        return child.waitFor();
    }
}
