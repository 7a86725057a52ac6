package dev.updraft.fuzz;

import dev.updraft.fuzz.Generator.Family;
import java.io.IOException;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import uk.ac.manchester.tornado.api.TornadoExecutionPlan;

/** The fuzzer's command line. */
@Command(
        name = "dev.updraft.fuzz.Main",
        showDefaultValues = true,
        description = {
            "Generates Java kernels, and compares the default device's results with the JVM's.",
            "With -Dupdraft.interpreter=sm_90 the device is the interpreter, which also finds races.",
            "Three seeds in four force another schedule, unless -Dupdraft.schedule is set."
        })
public final class Main implements Callable<Integer> {
    /** The exit status when a kernel differs. Picocli and the JVM use 1 and 2 for other failures. */
    static final int DIFFERENT = 3;

    private static final Duration LONGEST_KERNEL = Duration.ofSeconds(60);

    @Option(names = "--seed", description = "The first seed.")
    long seed;

    @Option(names = "--count", description = "The number of seeds.")
    long count = 1000;

    @Option(names = "--seconds", description = "When to stop, even if seeds are left.")
    long seconds = Duration.ofDays(1).toSeconds();

    @Option(names = "--workers", description = "The number of processes.")
    int workers = 1;

    @Option(names = "--families", split = ",", description = "The kinds of kernel, among ${COMPLETION-CANDIDATES}.")
    List<Family> families = List.of(
            Family.CONTROL,
            Family.CONTROL,
            Family.CONTROL,
            Family.NEST,
            Family.NEST,
            Family.NEST,
            Family.STEPS,
            Family.CONFLICT,
            Family.CONFLICT,
            Family.ROWS,
            Family.GROUP,
            Family.SWEEP,
            Family.SERIAL,
            Family.LANES);

    @Option(names = "--work", description = "About the most points in a loop nest.")
    int work = 20_000;

    @Option(names = "--shrink", description = "The seconds spent on shrinking each kind of difference.")
    int shrink = 20;

    @Option(names = "--print", description = "Prints the first seed's class and stops.")
    boolean print;

    @Option(names = "--in-process", description = "Starts no worker, so that all output shows.")
    boolean inProcess;

    @Option(names = "--stride", hidden = true)
    int stride = 1;

    @Option(
            names = {"-h", "--help"},
            usageHelp = true,
            description = "Prints this help.")
    boolean help;

    private Main() {}

    /** Exits with 0 if every kernel agrees with the JVM. */
    public static void main(String[] args) {
        System.setProperty("tornado.recover.bailout", "false");
        System.exit(new CommandLine(new Main())
                .setCaseInsensitiveEnumValuesAllowed(true)
                .execute(args));
    }

    @Override
    public Integer call() throws IOException, InterruptedException, ExecutionException {
        var generator = new Generator(families, work);
        Instant deadline = Instant.now().plusSeconds(seconds);
        if (print) {
            System.out.print(generator.generate(new Choices(seed)).source("Kernel"));
            return 0;
        }
        if (inProcess) {
            return new Worker(generator, Duration.ofSeconds(shrink)).run(seed, seed + count, stride, deadline)
                    ? 0
                    : DIFFERENT;
        }
        List<String> options = new ArrayList<>(List.of("--work=" + work, "--shrink=" + shrink));
        families.forEach(family -> options.add("--families=" + family));
        var supervisor = new Supervisor(options, LONGEST_KERNEL.plusSeconds(shrink));
        try (var threads = Executors.newCachedThreadPool()) {
            List<Future<?>> runs = new ArrayList<>();
            for (int k = 0; k < workers; k++) {
                long first = seed + k;
                runs.add(threads.submit(() -> {
                    supervisor.supervise(first, seed + count, workers, deadline);
                    return null;
                }));
            }
            for (Future<?> run : runs) {
                run.get();
            }
        }
        String device = TornadoExecutionPlan.DEFAULT_DEVICE.getDescription();
        System.out.printf(
                "On %s, %s kernels agreed with the JVM and %s differed.%n",
                device, supervisor.agreed, supervisor.differed);
        return supervisor.differed.get() == 0 && supervisor.agreed.get() > 0 ? 0 : DIFFERENT;
    }
}
