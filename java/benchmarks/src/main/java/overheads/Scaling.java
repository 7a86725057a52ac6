package overheads;

import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static uk.ac.manchester.tornado.api.enums.DataTransferMode.EVERY_EXECUTION;

import java.io.File;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.Callable;
import java.util.function.BiConsumer;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import javax.tools.ToolProvider;
import uk.ac.manchester.tornado.api.ImmutableTaskGraph;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.TornadoExecutionPlan;
import uk.ac.manchester.tornado.api.exceptions.TornadoBailoutRuntimeException;
import uk.ac.manchester.tornado.api.exceptions.TornadoRuntimeException;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;

/**
 * Measures what a first execution costs as kernels and graphs grow tenfold, and what a refusal costs at each limit.
 *
 * <p>Each measurement has a JVM of its own, with this one's flags, and gives processor time and the rise in peak memory.
 * {@code -Dupdraft.interpreter=sm_90} leaves the driver's compiler out. It needs Linux.
 */
public final class Scaling {
    private static final List<String> KERNELS =
            List.of("arithmetic", "taps", "gathers", "branches", "loops", "objects", "nests");
    private static final List<String> GRAPHS = List.of("tasks", "fused", "graphs");
    private static final List<String> LIMITS =
            List.of("inlining", "calls", "nesting", "unrolling", "private", "launches");

    private static final List<Integer> KERNEL_SIZES = List.of(100, 1000);
    private static final List<Integer> GRAPH_SIZES = List.of(100, 1000, 10_000);
    private static final int ELEMENTS = 64;

    private Scaling() {}

    /**
     * Prints a line for each shape.
     *
     * @param args the names of shapes and limits, or none for all; {@code taps:50:500} also gives sizes
     * @throws Exception if a result is wrong, or a kernel past a limit is not refused
     */
    public static void main(String[] args) throws Exception {
        List<String> all =
                Stream.of(KERNELS, GRAPHS, LIMITS).flatMap(List::stream).toList();
        for (String argument : args.length > 0 ? List.of(args) : all) {
            String[] words = argument.split(":", -1);
            String name = words[0];
            System.out.printf("%-11s", name);
            List<Integer> sizes =
                    Arrays.stream(words).skip(1).map(Integer::valueOf).toList();
            for (int size : sizes.isEmpty() ? usualSizes(name) : sizes) {
                System.out.printf("%8s: %s", size == 0 ? "refused" : size, inNewJvm(name, size));
            }
            System.out.println();
        }
    }

    private static List<Integer> usualSizes(String name) {
        if (name.equals("nests")) {
            // Each piece is two kernels for the driver to build.
            return List.of(10, 100);
        }
        return LIMITS.contains(name) ? List.of(0) : GRAPHS.contains(name) ? GRAPH_SIZES : KERNEL_SIZES;
    }

    private static String inNewJvm(String name, int size) throws Exception {
        Path folder = Files.createTempDirectory("updraft-scaling");
        try {
            String classPath = System.getProperty("java.class.path");
            if (!GRAPHS.contains(name)) {
                String source = LIMITS.contains(name) ? Shapes.excessive(name) : Shapes.growing(name, size);
                String file =
                        Files.writeString(folder.resolve("Kernel.java"), source).toString();
                ToolProvider.getSystemJavaCompiler().run(null, null, null, "-proc:none", "-cp", classPath, file);
            }
            List<String> command = new ArrayList<>();
            command.add(Path.of(System.getProperty("java.home"), "bin", "java").toString());
            command.addAll(ManagementFactory.getRuntimeMXBean().getInputArguments());
            command.addAll(
                    List.of("-XX:TieredStopAtLevel=1", "-Dupdraft.cache=false", "-Dtornado.recover.bailout=false"));
            command.addAll(
                    List.of("-cp", folder + File.pathSeparator + classPath, One.class.getName(), name, "" + size));
            Process child = new ProcessBuilder(command)
                    .redirectError(ProcessBuilder.Redirect.INHERIT)
                    .start();
            String line = child.inputReader().readLine();
            if (child.waitFor() != 0) {
                throw new IllegalStateException(name + " failed at size " + size);
            }
            return line;
        } finally {
            try (Stream<Path> files = Files.list(folder)) {
                files.forEach(file -> file.toFile().delete());
            }
            Files.delete(folder);
        }
    }

    /** Takes one measurement, after a small plan has started the device. */
    static final class One {
        private One() {}

        public static void main(String[] args) throws Throwable {
            int size = Integer.parseInt(args[1]);
            chainOfTasks(2, false).call();
            Callable<?> work = switch (args[0]) {
                case "tasks" -> chainOfTasks(size, false);
                case "fused" -> chainOfTasks(size, true);
                case "graphs" -> chainOfGraphs(size);
                default -> generatedKernel(size);
            };
            processorNanos();
            long residentMiB = Footprint.resetPeakMiB();
            long start = processorNanos();
            work.call();
            double millis = (processorNanos() - start) / 1e6;
            System.out.printf(Locale.ROOT, "%6.0f ms %5d MiB%n", millis, Footprint.peakMiB() - residentMiB);
        }

        /** The JDK's own clocks for this tick only every ten milliseconds. */
        @SuppressWarnings("restricted")
        private static long processorNanos() throws Throwable {
            Linker linker = Linker.nativeLinker();
            MemorySegment clock = linker.defaultLookup().find("clock").orElseThrow();
            return 1000
                    * (long) linker.downcallHandle(clock, FunctionDescriptor.of(JAVA_LONG))
                            .invokeExact();
        }
    }

    /** Size 0 stands for a kernel that must be refused. */
    @SuppressWarnings("unchecked")
    private static Callable<?> generatedKernel(int size) throws Exception {
        var kernel = (BiConsumer<int[], int[]>) Class.forName("Kernel")
                .asSubclass(BiConsumer.class)
                .getConstructor()
                .newInstance();
        int[] in = IntStream.range(0, 2 * ELEMENTS + size).map(i -> i * i % 11).toArray();
        int[] out = new int[ELEMENTS];
        int[] expected = out.clone();
        if (size > 0) {
            kernel.accept(in.clone(), expected);
        }
        TaskGraph graph = new TaskGraph("g").task("t", kernel::accept, in, out).transferToHost(EVERY_EXECUTION, out);
        return () -> {
            try {
                execute(graph.snapshot());
            } catch (TornadoBailoutRuntimeException | TornadoRuntimeException refusal) {
                if (size == 0) {
                    return refusal;
                }
                throw refusal;
            }
            if (size == 0 || !Arrays.equals(expected, out)) {
                throw new IllegalStateException("the kernel gave a wrong result, or was not refused");
            }
            return out;
        };
    }

    private static Callable<?> chainOfTasks(int tasks, boolean fusible) {
        return () -> {
            TaskGraph graph = new TaskGraph("g");
            IntArray last = new IntArray(ELEMENTS);
            for (int task = 0; task < tasks; task++) {
                IntArray next = new IntArray(ELEMENTS);
                graph.task("t" + task, fusible ? Kernels::add : Kernels::reverseAndAdd, last, next, 1);
                last = next;
            }
            execute(graph.transferToHost(EVERY_EXECUTION, last).snapshot());
            Kernels.expect(tasks, last);
            return last;
        };
    }

    private static Callable<?> chainOfGraphs(int count) {
        return () -> {
            ImmutableTaskGraph[] graphs = new ImmutableTaskGraph[count];
            IntArray last = new IntArray(ELEMENTS);
            for (int index = 0; index < count; index++) {
                IntArray next = new IntArray(ELEMENTS);
                TaskGraph graph = new TaskGraph("g" + index)
                        .consumeFromDevice(last)
                        .task("t", Kernels::reverseAndAdd, last, next, 1);
                graph = index + 1 < count ? graph.persistOnDevice(next) : graph.transferToHost(EVERY_EXECUTION, next);
                graphs[index] = graph.snapshot();
                last = next;
            }
            execute(graphs);
            Kernels.expect(count, last);
            return last;
        };
    }

    private static void execute(ImmutableTaskGraph... graphs) throws Exception {
        try (var plan = new TornadoExecutionPlan(graphs)) {
            plan.execute();
        }
    }
}
