package dev.updraft.model;

import dev.updraft.Updraft;
import java.io.OutputStream;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.time.Instant;
import java.util.concurrent.Callable;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import uk.ac.manchester.tornado.api.TornadoExecutionPlan;

/** The model test's command line. */
@Command(
        name = "dev.updraft.model.Main",
        showDefaultValues = true,
        description = "Makes random sequences of API calls on the default device, and compares each with plain Java.")
public final class Main implements Callable<Integer> {
    private static final int DIFFERENT = 3;

    @Option(names = "--seed", description = "The first seed.")
    long seed;

    @Option(names = "--count", description = "The number of seeds.")
    long count = 1000;

    @Option(names = "--seconds", description = "When to stop, even if seeds are left.")
    long seconds = Duration.ofDays(1).toSeconds();

    @Option(names = "--steps", description = "The number of steps in a sequence.")
    int steps = 24;

    @Option(names = "--shown", description = "The number of differences whose steps are printed.")
    int shown = 3;

    @Option(names = "--notices", description = "Shows Updraft's notices, of which fallbacks give many.")
    boolean notices;

    @Option(
            names = {"-h", "--help"},
            usageHelp = true,
            description = "Prints this help.")
    boolean help;

    /** Exits with 3 if any sequence differs. */
    public static void main(String[] arguments) {
        System.exit(new CommandLine(new Main()).execute(arguments));
    }

    @Override
    public Integer call() {
        System.setProperty("tornado.recover.bailout", "true");
        if (!notices) {
            System.setErr(new PrintStream(OutputStream.nullOutputStream(), false, StandardCharsets.UTF_8));
        }
        Instant deadline = Instant.now().plusSeconds(seconds);
        long done = 0;
        long different = 0;
        for (; done < count && Instant.now().isBefore(deadline); done++) {
            World world = new World(seed + done);
            try {
                new Sequence(world).run(steps);
            } catch (Exception | AssertionError difference) {
                System.out.println("Seed " + (seed + done) + ": " + difference);
                if (different++ < shown) {
                    world.history.forEach(step -> System.out.println("    " + step));
                    if (!(difference instanceof AssertionError)) {
                        difference.printStackTrace(System.out);
                    }
                }
            }
        }
        System.out.printf(
                "%d sequences on %s: %d differed. %d kernel launches, %d tasks on the JVM device.%n",
                done, TornadoExecutionPlan.DEFAULT_DEVICE, different, Updraft.kernelLaunches(), Updraft.jvmTaskRuns());
        return different == 0 ? 0 : DIFFERENT;
    }
}
