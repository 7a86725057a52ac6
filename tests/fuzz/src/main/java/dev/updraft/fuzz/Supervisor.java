package dev.updraft.fuzz;

import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;

/** Runs workers as processes of their own, so that a crash or a hang costs one seed and names it. */
final class Supervisor {
    final AtomicInteger agreed = new AtomicInteger();
    final AtomicInteger differed = new AtomicInteger();

    private final List<String> command = new ArrayList<>();
    private final Duration patience;

    /** Workers get this JVM's class path, its Updraft properties and {@code options}. */
    Supervisor(List<String> options, Duration patience) {
        this.patience = patience;
        command.add(Path.of(System.getProperty("java.home"), "bin", "java").toString());
        command.addAll(List.of(
                "--enable-native-access=ALL-UNNAMED",
                "-XX:+UseSerialGC",
                "-XX:TieredStopAtLevel=1",
                "-Dupdraft.cache=false"));
        System.getProperties().stringPropertyNames().stream()
                .filter(name -> name.startsWith("updraft.") || name.startsWith("tornado."))
                .forEach(name -> command.add("-D" + name + "=" + System.getProperty(name)));
        command.addAll(List.of("-cp", System.getProperty("java.class.path"), Main.class.getName(), "--in-process"));
        command.addAll(options);
    }

    /** Has the seeds from {@code first} to before {@code end} tried, by one worker after another. */
    void supervise(long first, long end, int stride, Instant deadline) throws IOException, InterruptedException {
        for (long next = first; next < end && Instant.now().isBefore(deadline); ) {
            List<String> arguments = new ArrayList<>(command);
            long seconds = Duration.between(Instant.now(), deadline).toSeconds() + 1;
            arguments.addAll(
                    List.of("--seed=" + next, "--count=" + (end - next), "--stride=" + stride, "--seconds=" + seconds));
            Process worker =
                    new ProcessBuilder(arguments).redirectErrorStream(true).start();
            var said = new StringBuilder();
            long running = follow(worker, said);
            int status = worker.waitFor();
            if (running < 0) {
                if (status != 0 && status != Main.DIFFERENT) {
                    throw new IOException("A worker ended with status " + status + ":\n" + said);
                }
                return;
            }
            System.out.println(
                    said + "Seed " + running + ": the process crashed or hung, and ended with status " + status);
            differed.incrementAndGet();
            next = running + stride;
        }
    }

    /** Counts the worker's verdicts. Gives the seed that it never finished, or -1. */
    private long follow(Process worker, StringBuilder said) throws IOException {
        long running = -1;
        CompletableFuture<Void> watchdog = watch(worker);
        try (var lines = worker.inputReader()) {
            for (String line = lines.readLine(); line != null; line = lines.readLine()) {
                if (line.startsWith(Worker.STARTED)) {
                    running = Long.parseLong(line.substring(Worker.STARTED.length()));
                    watchdog.cancel(false);
                    watchdog = watch(worker);
                } else if (line.equals(Worker.AGREED + running) || line.equals(Worker.DIFFERED + running)) {
                    boolean differs = line.startsWith(Worker.DIFFERED);
                    (differs ? differed : agreed).incrementAndGet();
                    System.out.print(differs ? said : "");
                    said.setLength(0);
                    running = -1;
                } else {
                    said.append(line).append('\n');
                }
            }
        } finally {
            watchdog.cancel(false);
        }
        return running;
    }

    private CompletableFuture<Void> watch(Process worker) {
        // The handle, unlike the process, leaves the pipe open for what the worker has already said.
        return CompletableFuture.runAsync(
                worker.toHandle()::destroyForcibly,
                CompletableFuture.delayedExecutor(patience.toSeconds(), TimeUnit.SECONDS));
    }
}
