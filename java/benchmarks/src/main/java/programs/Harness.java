package programs;

import dev.updraft.Updraft;
import java.util.ArrayList;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import uk.ac.manchester.tornado.api.TornadoExecutionPlan;
import uk.ac.manchester.tornado.api.TornadoExecutionResult;
import uk.ac.manchester.tornado.api.enums.DataTransferMode;
import uk.ac.manchester.tornado.api.exceptions.TornadoExecutionPlanException;

/** Runs programs with their data on the device, and prints {@code name size first_ms median_us status} for each. */
public final class Harness {
    private static final String USAGE = """
            Options: [--size small|large] [--once | --compile] [--list] [NAME...]
              --once     execute twice and check, with no sampling
              --compile  only compile""";
    private static final double WARM_UP_MICROS = 0.5e6;
    private static final double SAMPLING_MICROS = 1e6;
    /** A program that takes longer than this is timed by its second execution alone. */
    private static final double SLOW_MICROS = 2e6;

    private enum Mode {
        SAMPLE,
        ONCE,
        COMPILE
    }

    private record Row(double firstMicros, double medianMicros, String status) {}

    private Harness() {}

    /** Runs the entries that the command line names, or all, and exits with 1 unless every row is {@code ok}. */
    public static void run(List<Entry> entries, String[] args) {
        Map<String, Entry> known = new LinkedHashMap<>();
        entries.forEach(entry -> known.put(entry.name(), entry));
        String size = "small";
        Mode mode = Mode.SAMPLE;
        List<String> names = new ArrayList<>();
        for (var rest = List.of(args).iterator(); rest.hasNext(); ) {
            String word = rest.next().toLowerCase(Locale.ROOT);
            switch (word) {
                case "--size" -> size = rest.hasNext() ? rest.next().toLowerCase(Locale.ROOT) : "";
                case "--once" -> mode = Mode.ONCE;
                case "--compile" -> mode = Mode.COMPILE;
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
        boolean passed = true;
        for (String name : names.isEmpty() ? known.keySet() : names) {
            Row row = attempt(known.get(name), size.equals("large"), mode);
            System.out.printf(
                    Locale.ROOT,
                    "%s\t%s\t%.1f\t%.1f\t%s%n",
                    name,
                    size,
                    row.firstMicros / 1e3,
                    row.medianMicros,
                    row.status);
            passed &= row.status.equals("ok");
        }
        System.exit(passed ? 0 : 1);
    }

    private static Row attempt(Entry entry, boolean large, Mode mode) {
        try {
            return measure(entry.name(), entry.factory().apply(large), mode);
        } catch (TornadoExecutionPlanException | RuntimeException | OutOfMemoryError e) {
            System.err.println("# " + entry.name() + " failed: " + e);
            return new Row(Double.NaN, Double.NaN, "failed:" + e.getClass().getSimpleName());
        }
    }

    private static Row measure(String name, Job job, Mode mode) throws TornadoExecutionPlanException {
        Object[] results = job.results().toArray();
        job.graph().transferToHost(DataTransferMode.UNDER_DEMAND, results);
        try (var plan = new TornadoExecutionPlan(job.graph().snapshot())) {
            long jvmRuns = Updraft.jvmTaskRuns();
            if (mode == Mode.COMPILE) {
                return new Row(micros(plan::withPreCompilation), Double.NaN, "ok");
            }
            double first = micros(plan::execute);
            long launches = Updraft.kernelLaunches();
            long start = System.nanoTime();
            TornadoExecutionResult result = plan.execute();
            double median = microsSince(start);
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
            boolean onJvm = Updraft.jvmTaskRuns() > jvmRuns;
            return new Row(first, median, !job.check().getAsBoolean() ? "WRONG" : onJvm ? "on-jvm" : "ok");
        }
    }

    private static double sample(TornadoExecutionPlan plan) {
        for (long start = System.nanoTime(); microsSince(start) < WARM_UP_MICROS; ) {
            plan.execute();
        }
        List<Double> samples = new ArrayList<>();
        for (long start = System.nanoTime(); samples.size() < 3 || microsSince(start) < SAMPLING_MICROS; ) {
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
