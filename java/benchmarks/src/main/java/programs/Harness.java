package programs;

import dev.updraft.Updraft;
import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import org.jspecify.annotations.Nullable;
import uk.ac.manchester.tornado.api.TornadoExecutionPlan;
import uk.ac.manchester.tornado.api.TornadoExecutionResult;
import uk.ac.manchester.tornado.api.enums.DataTransferMode;
import uk.ac.manchester.tornado.api.exceptions.TornadoExecutionPlanException;

/** Runs programs with their data on the device, and prints {@code name size first_ms median_us status} for each. */
public final class Harness {
    private static final String USAGE = """
            Options: [--size small|large] [--once | --compile] [--seconds S] [--lock FILE] [--list] [NAME...]
              --once     execute twice and check, with no sampling
              --compile  only compile
              --seconds  sample for this long, after warming up for half as long
              --lock     time only while holding this file's lock, so that processes can share a device""";
    /** A program that takes longer than this is timed by its second execution alone. */
    private static final double SLOW_MICROS = 2e6;

    private enum Mode {
        SAMPLE,
        ONCE,
        COMPILE
    }

    private record Row(double firstMicros, double medianMicros, String status) {}

    private boolean large;
    private Mode mode = Mode.SAMPLE;
    private double samplingMicros = 1e6;
    private @Nullable Path lock;

    private Harness() {}

    /** Runs the entries that the command line names, or all, and exits with 1 unless every row is {@code ok}. */
    public static void run(List<Entry> entries, String[] args) {
        Map<String, Entry> known = new LinkedHashMap<>();
        entries.forEach(entry -> known.put(entry.name(), entry));
        String size = "small";
        Harness harness = new Harness();
        List<String> names = new ArrayList<>();
        for (var rest = List.of(args).iterator(); rest.hasNext(); ) {
            String word = rest.next().toLowerCase(Locale.ROOT);
            switch (word) {
                case "--size" -> size = rest.hasNext() ? rest.next().toLowerCase(Locale.ROOT) : "";
                case "--once" -> harness.mode = Mode.ONCE;
                case "--compile" -> harness.mode = Mode.COMPILE;
                case "--seconds" ->
                    harness.samplingMicros = 1e6 * Double.parseDouble(rest.hasNext() ? rest.next() : "1");
                case "--lock" -> harness.lock = rest.hasNext() ? Path.of(rest.next()) : null;
                case "--list" -> {
                    known.keySet().forEach(System.out::println);
                    return;
                }
                default -> names.add(word);
            }
        }
        if (!List.of("small", "large").contains(size) || !known.keySet().containsAll(names)) {
            System.err.println(USAGE + "\nNames: " + String.join(" ", known.keySet()));
            System.exit(2);
        }
        harness.large = size.equals("large");
        boolean passed = true;
        for (String name : names.isEmpty() ? known.keySet() : names) {
            Row row = harness.attempt(known.get(name));
            System.out.printf(
                    Locale.ROOT,
                    "%s\t%s\t%.1f\t%.1f\t%s%n",
                    name,
                    size,
                    row.firstMicros / 1e3,
                    row.medianMicros,
                    row.status);
            passed &= row.status.equals("ok");
            System.gc(); // releases the program's off-heap arrays
        }
        System.exit(passed ? 0 : 1);
    }

    private Row attempt(Entry entry) {
        try {
            return measure(entry.name(), entry.factory().apply(large));
        } catch (IOException | TornadoExecutionPlanException | RuntimeException | OutOfMemoryError e) {
            System.err.println("# " + entry.name() + " failed: " + e);
            return new Row(Double.NaN, Double.NaN, "failed:" + e.getClass().getSimpleName());
        }
    }

    private Row measure(String name, Job job) throws IOException, TornadoExecutionPlanException {
        Object[] results = job.results().toArray();
        job.graph().transferToHost(DataTransferMode.UNDER_DEMAND, results);
        double first;
        double median;
        boolean onJvm;
        try (var plan = new TornadoExecutionPlan(job.graph().snapshot());
                var turn = takeTurn()) {
            long jvmRuns = Updraft.jvmTaskRuns();
            if (mode == Mode.COMPILE) {
                return new Row(micros(plan::withPreCompilation), Double.NaN, "ok");
            }
            first = micros(plan::execute);
            long launches = Updraft.kernelLaunches();
            long start = System.nanoTime();
            TornadoExecutionResult result = plan.execute();
            median = microsSince(start);
            System.err.printf(
                    Locale.ROOT,
                    "# %s second execution %.3f ms, %d launches%n",
                    name,
                    median / 1e3,
                    Updraft.kernelLaunches() - launches);
            if (mode == Mode.SAMPLE && median <= SLOW_MICROS) {
                median = sample(plan);
                result = plan.execute();
            }
            result.transferToHost(results);
            onJvm = Updraft.jvmTaskRuns() > jvmRuns;
        }
        return new Row(first, median, !job.check().getAsBoolean() ? "WRONG" : onJvm ? "on-jvm" : "ok");
    }

    /** Waits for the lock, if there is one. Closing the file releases it. */
    private @Nullable FileChannel takeTurn() throws IOException {
        if (lock == null) {
            return null;
        }
        FileChannel file = FileChannel.open(lock, StandardOpenOption.CREATE, StandardOpenOption.WRITE);
        file.lock();
        return file;
    }

    private double sample(TornadoExecutionPlan plan) {
        for (long start = System.nanoTime(); microsSince(start) < samplingMicros / 2; ) {
            plan.execute();
        }
        List<Double> samples = new ArrayList<>();
        for (long start = System.nanoTime(); samples.size() < 3 || microsSince(start) < samplingMicros; ) {
            samples.add(micros(plan::execute));
        }
        Collections.sort(samples);
        return samples.get(samples.size() / 2);
    }

    private static double micros(Runnable action) {
        long start = System.nanoTime();
        action.run();
        return microsSince(start);
    }

    private static double microsSince(long start) {
        return (System.nanoTime() - start) / 1e3;
    }
}
