package yardstick;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.function.Function;
import uk.ac.manchester.tornado.api.exceptions.TornadoExecutionPlanException;

/** Runs, times and checks workloads, printing one TSV row for each. */
public final class Harness {
    private static final String USAGE = "arguments: [--size small|odd|large] [--mode resident|transfer] [--jvm]"
            + " [--compile] [--quick] [--schedule SCHEDULE]... [names...]";
    static final String HEADER = "name\tsize\tmode\tfirst_ms\tmedian_us\tmin_us\tstatus";
    private static final long WARM_UP_NANOS = 500_000_000;
    private static final long TIMING_NANOS = 1_000_000_000;
    private static final int MAX_SAMPLES = 100_000;

    private record Entry(Function<Size, Workload> factory, Optional<Mode> fixedMode) {}

    private final Map<String, Entry> entries = new LinkedHashMap<>();
    private final Map<String, List<String>> groups = new LinkedHashMap<>();
    private final List<String> names = new ArrayList<>();
    private Size size = Size.SMALL;
    private Mode requestedMode = Mode.RESIDENT;
    private boolean jvm;
    private boolean quick;
    private boolean compile;
    private final List<String> schedules = new ArrayList<>();

    public Harness add(String name, Function<Size, Workload> factory) {
        entries.put(name, new Entry(factory, Optional.empty()));
        return this;
    }

    /** Adds a workload that ignores {@code --mode}. */
    Harness add(String name, Function<Size, Workload> factory, Mode fixedMode) {
        entries.put(name, new Entry(factory, Optional.of(fixedMode)));
        return this;
    }

    /** Gives one name to the workloads added since the last group. */
    public Harness group(String name) {
        int grouped = groups.values().stream().mapToInt(List::size).sum();
        groups.put(name, entries.keySet().stream().skip(grouped).toList());
        return this;
    }

    /** Exits with 0 if every row is ok, 1 if any is not, and 2 on bad arguments. */
    public void runAndExit(String[] args) {
        try {
            parse(args);
        } catch (IllegalArgumentException e) {
            System.err.printf(
                    "%s%n%s%nnames: %s %s%n",
                    e.getMessage(), USAGE, String.join(" ", entries.keySet()), String.join(" ", groups.keySet()));
            System.exit(2);
        }
        List<Job> jobs = jobs();
        if (compile) {
            System.exit(CompileTimes.run(jobs, size) ? 0 : 1);
        }
        System.exit((quick ? new Survey(size, schedules).run(jobs) : runAll(jobs)) ? 0 : 1);
    }

    List<Job> jobs() {
        return (names.isEmpty() ? entries.keySet() : names)
                .stream().map(this::job).toList();
    }

    Size size() {
        return size;
    }

    private Job job(String name) {
        Entry entry = Objects.requireNonNull(entries.get(name));
        return new Job(name, entry.factory(), jvm ? Mode.JVM : entry.fixedMode().orElse(requestedMode));
    }

    private boolean runAll(List<Job> jobs) {
        System.out.println(HEADER);
        boolean allOk = true;
        for (Job job : jobs) {
            allOk &= run(job);
            System.gc(); // releases the workload's off-heap arrays
        }
        return allOk;
    }

    void parse(String[] args) {
        for (int i = 0; i < args.length; i++) {
            switch (args[i]) {
                case "--size" -> size = option(args, ++i, Size.SMALL, Size.ODD, Size.LARGE);
                case "--mode" -> requestedMode = option(args, ++i, Mode.RESIDENT, Mode.TRANSFER);
                case "--jvm" -> jvm = true;
                case "--quick" -> quick = true;
                case "--compile" -> compile = true;
                case "--schedule" -> {
                    if (++i == args.length) {
                        throw new IllegalArgumentException("missing value for --schedule");
                    }
                    schedules.add(args[i]);
                    quick = true;
                }
                default -> {
                    if (!entries.containsKey(args[i]) && !groups.containsKey(args[i])) {
                        throw new IllegalArgumentException("unknown argument: " + args[i]);
                    }
                    names.addAll(groups.getOrDefault(args[i], List.of(args[i])));
                }
            }
        }
        if (quick && jvm) {
            throw new IllegalArgumentException("--jvm cannot be combined with --quick or --schedule");
        }
    }

    @SafeVarargs
    private static <E extends Enum<E>> E option(String[] args, int at, E... choices) {
        for (E choice : choices) {
            if (at < args.length && label(choice).equals(args[at])) {
                return choice;
            }
        }
        throw new IllegalArgumentException("bad or missing value for " + args[at - 1]);
    }

    static String label(Enum<?> value) {
        return value.name().toLowerCase(Locale.ROOT);
    }

    private boolean run(Job job) {
        String name = job.name();
        Mode mode = job.mode();
        String columns;
        try {
            columns = measure(name, job.factory().apply(size), mode);
        } catch (Throwable e) {
            System.err.print(name + ": ");
            e.printStackTrace();
            columns = "-\t-\t-\terror";
        }
        System.out.println(String.join("\t", name, label(size), label(mode), columns));
        return columns.endsWith("ok");
    }

    private String measure(String name, Workload workload, Mode mode) throws TornadoExecutionPlanException {
        workload.fill(new Inputs(1));
        workload.poisonOutputs();
        try (Runner runner = mode == Mode.JVM ? new JvmRunner(workload) : new PlanRunner(name, workload, mode)) {
            long first = time(runner);
            boolean ok = verify(name + ", first execution", workload, runner);

            sample(runner, WARM_UP_NANOS);
            long[] nanos = sample(runner, TIMING_NANOS);

            if (mode == Mode.TRANSFER) {
                workload.fill(new Inputs(2)); // a skipped upload now gives a wrong result
            }
            workload.poisonOutputs();
            runner.execute();
            ok &= verify(name + ", last execution", workload, runner);
            return Timing.of(first, nanos).columns(ok);
        }
    }

    static long time(Runner runner) {
        long start = System.nanoTime();
        runner.execute();
        return System.nanoTime() - start;
    }

    /** Executes at least once, and until the budget is spent. Returns the times, sorted. */
    static long[] sample(Runner runner, long budgetNanos) {
        long[] nanos = new long[MAX_SAMPLES];
        int count = 0;
        long start = System.nanoTime();
        do {
            nanos[count++] = time(runner);
        } while (count < MAX_SAMPLES && System.nanoTime() - start < budgetNanos);
        Arrays.sort(nanos, 0, count);
        return Arrays.copyOf(nanos, count);
    }

    private boolean verify(String what, Workload workload, Runner runner) {
        runner.fetchOutputs();
        return verify(what, workload, size);
    }

    static boolean verify(String what, Workload workload, Size size) {
        Check check = new Check(size == Size.SMALL);
        if (workload.outputs.stream().anyMatch(Poison::remains)) {
            check.fail("an output still holds poison");
        }
        workload.check(check);
        check.failures().forEach(failure -> System.err.println(what + ": " + failure));
        return check.failures().isEmpty();
    }
}
