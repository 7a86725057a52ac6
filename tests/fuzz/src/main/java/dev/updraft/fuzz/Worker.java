package dev.updraft.fuzz;

import dev.updraft.fuzz.Trial.Difference;
import java.io.IOException;
import java.time.Duration;
import java.time.Instant;
import java.util.HashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.stream.LongStream;

/** Tries seeds in this process, and tells its {@link Supervisor} about each on standard output. */
final class Worker {
    /** The words that start the lines for the supervisor. A seed follows. */
    static final String STARTED = "started ";

    static final String AGREED = "agreed ";
    static final String DIFFERED = "differed ";

    private static final String SCHEDULE = "updraft.schedule";
    private static final int BATCH = 20;

    private final Generator generator;
    private final Duration shrinking;
    private final boolean choosesSchedules = System.getProperty(SCHEDULE) == null;
    private final Set<String> kindsSeen = new HashSet<>();

    Worker(Generator generator, Duration shrinking) {
        this.generator = generator;
        this.shrinking = shrinking;
    }

    /** Tries the seeds from {@code first} to before {@code end}. Gives whether all agreed. */
    boolean run(long first, long end, int stride, Instant deadline) throws IOException {
        for (long next = first; next < end && Instant.now().isBefore(deadline); next += (long) BATCH * stride) {
            long[] seeds = LongStream.iterate(next, seed -> seed < end, seed -> seed + stride)
                    .limit(BATCH)
                    .toArray();
            List<Program> programs = LongStream.of(seeds)
                    .mapToObj(seed -> generator.generate(new Choices(seed)))
                    .toList();
            try (Batch batch = Batch.compile(programs)) {
                for (int k = 0; k < seeds.length && Instant.now().isBefore(deadline); k++) {
                    long seed = seeds[k];
                    System.out.println(STARTED + seed);
                    chooseSchedule(seed);
                    Optional<Difference> difference = compare(programs.get(k), batch, k);
                    if (difference.isPresent()) {
                        report(seed, programs.get(k), difference.get());
                    }
                    System.out.println((difference.isPresent() ? DIFFERED : AGREED) + seed);
                }
            }
        }
        return kindsSeen.isEmpty();
    }

    /** One seed in four keeps the cost model's schedule, and one in eight takes a later choice of shape. */
    private void chooseSchedule(long seed) {
        if (choosesSchedules && seed % 4 == 0) {
            System.clearProperty(SCHEDULE);
        } else if (choosesSchedules) {
            System.setProperty(SCHEDULE, seed % 8 == 1 ? "rank:" + (1 + seed / 8 % 3) : "random:" + seed);
        }
    }

    private static Optional<Difference> compare(Program program, Batch batch, int position) {
        try {
            return Trial.compare(program, batch.subject(position));
        } catch (ReflectiveOperationException exception) {
            throw new LinkageError("A generated class cannot be used", exception);
        }
    }

    /** Only the first difference of each kind is shrunk and shown in full. */
    private void report(long seed, Program program, Difference difference) throws IOException {
        System.out.println("Seed " + seed + ": " + difference.detail());
        if (!kindsSeen.add(difference.kind())) {
            return;
        }
        Shrinker.Judge judge = candidates -> firstFailing(candidates, difference.kind());
        Program smallest = Shrinker.shrink(program, generator, judge, shrinking);
        try (Batch batch = Batch.compile(List.of(smallest))) {
            String detail = compare(smallest, batch, 0).map(Difference::detail).orElse("It does not always differ.");
            String schedule = System.getProperty(SCHEDULE, "default");
            System.out.println(
                    "Seed %d, shrunk, with schedule %s: %s%n%s".formatted(seed, schedule, detail, smallest.listing()));
        }
    }

    private static Optional<Program> firstFailing(List<Program> candidates, String kind) throws IOException {
        try (Batch batch = Batch.compile(candidates)) {
            for (int k = 0; k < candidates.size(); k++) {
                if (compare(candidates.get(k), batch, k)
                        .filter(found -> found.kind().equals(kind))
                        .isPresent()) {
                    return Optional.of(candidates.get(k));
                }
            }
            return Optional.empty();
        }
    }
}
