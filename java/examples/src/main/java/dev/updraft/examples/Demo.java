package dev.updraft.examples;

import dev.updraft.Updraft;
import dev.updraft.examples.common.Example;
import dev.updraft.examples.common.Report;
import dev.updraft.examples.common.Timing;
import dev.updraft.examples.cull.CullDemo;
import dev.updraft.examples.dft.DftDemo;
import dev.updraft.examples.lattice.LatticeDemo;
import dev.updraft.math.Philox;
import java.io.IOException;
import java.util.Arrays;
import java.util.Locale;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.TornadoExecutionPlan;
import uk.ac.manchester.tornado.api.enums.DataTransferMode;
import uk.ac.manchester.tornado.api.exceptions.TornadoExecutionPlanException;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;

/** Runs a few kernels on the best device and on the JVM and compares them, or runs one of the applications. */
@Command(
        name = "demo",
        description = "Compares a few plain Java kernels on the best device with the JVM.",
        subcommands = {DftDemo.class, CullDemo.class, LatticeDemo.class})
public final class Demo extends Example {
    private static final int N = 512;

    @Option(
            names = {"-h", "--help"},
            usageHelp = true,
            scope = CommandLine.ScopeType.INHERIT,
            description = "Shows this help.")
    boolean help;

    private Demo() {}

    /** Exits with 0 if every check holds, 1 if not, and 2 on bad arguments. */
    public static void main(String[] args) {
        System.setProperty("java.awt.headless", "true");
        System.exit(execute(args));
    }

    static int execute(String... args) {
        return new CommandLine(new Demo())
                .setSubcommandsCaseInsensitive(true)
                .setOptionsCaseInsensitive(true)
                .setExpandAtFiles(false)
                .setExecutionExceptionHandler((exception, command, parsed) -> {
                    if (!(exception instanceof IOException)) {
                        throw exception;
                    }
                    command.getErr().println(exception);
                    return CommandLine.ExitCode.USAGE;
                })
                .execute(args);
    }

    @Override
    protected void run(Report report) throws TornadoExecutionPlanException {
        Philox random = new Philox(1);
        FloatArray a = new FloatArray(N * N);
        FloatArray b = new FloatArray(N * N);
        FloatArray out = new FloatArray(N * N);
        for (int i = 0; i < N * N; i++) {
            a.set(i, random.floatAt(2L * i));
            b.set(i, random.floatAt(2L * i + 1));
        }
        System.out.printf("%6s%-18s%14s%14s%10s%n", "", "kernel", "one JVM thread", "device", "speed-up");
        compare(
                report,
                "matrix product",
                out,
                () -> Kernels.multiply(a, b, out, N),
                new TaskGraph("product")
                        .transferToDevice(DataTransferMode.EVERY_EXECUTION, a, b)
                        .task("multiply", Kernels::multiply, a, b, out, N));
        compare(
                report,
                "Mandelbrot set",
                out,
                () -> Kernels.mandelbrot(out, N),
                new TaskGraph("fractal").task("mandelbrot", Kernels::mandelbrot, out, N));
        compare(
                report,
                "random walks",
                out,
                () -> Kernels.walk(random, out, 16),
                new TaskGraph("walks").task("walk", Kernels::walk, random, out, 16));
        compareStream(report);
        System.out.println("Device times include transfers. \"ok\" means that every bit equals the JVM's.");
    }

    /** A pipeline that knows nothing of Updraft moves to the device by one line. */
    private static void compareStream(Report report) {
        int limit = 1_000_000;
        long[] counts = new long[2];
        double jvm = Timing.medianMicros(() -> counts[0] = Kernels.countPrimes(limit));
        double device = Timing.medianMicros(() -> counts[1] = Updraft.call(() -> Kernels.countPrimes(limit)));
        report.check(row("stream of primes", jvm, device), counts[0] == counts[1]);
    }

    private static String row(String name, double jvm, double device) {
        return String.format(Locale.ROOT, "%-18s%11.2f ms%11.2f ms%9.1fx", name, jvm / 1e3, device / 1e3, jvm / device);
    }

    private static void compare(Report report, String name, FloatArray out, Runnable onJvm, TaskGraph graph)
            throws TornadoExecutionPlanException {
        double jvm = Timing.medianMicros(onJvm);
        float[] expected = out.toHeapArray();
        out.init(Float.NaN);
        graph.transferToHost(DataTransferMode.EVERY_EXECUTION, out);
        try (TornadoExecutionPlan plan = new TornadoExecutionPlan(graph.snapshot())) {
            double device = Timing.medianMicros(plan::execute);
            report.check(row(name, jvm, device), Arrays.equals(expected, out.toHeapArray()));
        }
    }
}
