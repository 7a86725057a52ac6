package yardstick;

import java.util.List;
import java.util.Locale;
import java.util.Optional;
import java.util.OptionalDouble;
import uk.ac.manchester.tornado.api.exceptions.TornadoExecutionPlanException;

/**
 * The {@code --quick} mode, for tuning: brief samples and one check, of each schedule in turn on the same arrays.
 * Workloads are filled and checked a batch at a time on all cores, and timed one by one while nothing else runs.
 */
final class Survey {
    private static final String SCHEDULE_PROPERTY = "updraft.schedule";
    private static final long WARM_UP_NANOS = 15_000_000;
    private static final long TIMING_NANOS = 50_000_000;

    /** No workload's arrays take more. Off-heap memory has the same limit as the heap. */
    private static final long BYTES_PER_WORKLOAD = 3L << 29;

    private record Prepared(Job job, Workload workload) {}

    private record Trial(Prepared prepared, Optional<Timing> timing) {}

    private record Row(String text, boolean ok) {}

    private final Size size;
    private final List<String> schedules;

    /** An empty schedule leaves the choice to the compiler. */
    Survey(Size size, List<String> schedules) {
        this.size = size;
        this.schedules = schedules.isEmpty() ? List.of(System.getProperty(SCHEDULE_PROPERTY, "")) : schedules;
    }

    /** Returns whether every row is ok. */
    boolean run(List<Job> jobs) {
        System.out.println(Harness.HEADER + "\tof_bound\tschedule");
        Runtime runtime = Runtime.getRuntime();
        int batch = Math.clamp(runtime.maxMemory() / BYTES_PER_WORKLOAD, 1, runtime.availableProcessors());
        boolean allOk = true;
        for (int from = 0; from < jobs.size(); from += batch) {
            allOk &= runBatch(jobs.subList(from, Math.min(from + batch, jobs.size())));
            System.gc(); // releases the batch's off-heap arrays
        }
        return allOk;
    }

    private boolean runBatch(List<Job> jobs) {
        List<Prepared> batch = jobs.parallelStream().map(this::prepare).toList();
        boolean allOk = true;
        for (String schedule : schedules) {
            if (schedule.isEmpty()) {
                System.clearProperty(SCHEDULE_PROPERTY);
            } else {
                System.setProperty(SCHEDULE_PROPERTY, schedule);
            }
            batch.parallelStream().map(Prepared::workload).forEach(Workload::poisonOutputs);
            List<Trial> trials =
                    batch.stream().map(each -> new Trial(each, time(each))).toList();
            for (Row row : trials.parallelStream().map(this::check).toList()) {
                System.out.println(row.text() + "\t" + schedule);
                allOk &= row.ok();
            }
        }
        return allOk;
    }

    private Prepared prepare(Job job) {
        Workload workload = job.factory().apply(size);
        workload.fill(new Inputs(1));
        return new Prepared(job, workload);
    }

    private static Optional<Timing> time(Prepared prepared) {
        Job job = prepared.job();
        Workload workload = prepared.workload();
        List<Object> poisoned = workload.outputs.stream()
                .filter(array -> !workload.inputs.contains(array))
                .toList();
        try (Runner runner = new PlanRunner(job.name(), workload, job.mode(), poisoned)) {
            long first = Harness.time(runner);
            Harness.sample(runner, WARM_UP_NANOS);
            long[] nanos = Harness.sample(runner, TIMING_NANOS);
            runner.fetchOutputs();
            return Optional.of(Timing.of(first, nanos));
        } catch (RuntimeException | TornadoExecutionPlanException e) {
            System.err.println(job.name() + ": " + e);
            return Optional.empty();
        }
    }

    private Row check(Trial trial) {
        Job job = trial.prepared().job();
        Workload workload = trial.prepared().workload();
        String label = String.join("\t", job.name(), Harness.label(size), Harness.label(job.mode()));
        if (trial.timing().isEmpty()) {
            return new Row(label + "\t-\t-\t-\terror\t-", false);
        }
        Timing timing = trial.timing().get();
        boolean ok = Harness.verify(job.name(), workload, size);
        OptionalDouble bound = workload.bound();
        String share = bound.isEmpty()
                ? "-"
                : String.format(Locale.ROOT, "%.0f%%", 1e5 * bound.getAsDouble() / timing.median());
        return new Row(String.join("\t", label, timing.columns(ok), share), ok);
    }
}
