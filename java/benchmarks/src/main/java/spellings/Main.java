package spellings;

import java.util.ArrayList;
import java.util.List;
import java.util.function.Function;
import java.util.stream.Stream;
import programs.Agreement;
import programs.Entry;
import programs.Harness;
import programs.Job;
import uk.ac.manchester.tornado.api.TaskGraph;

/**
 * Times ten programs, each written in three or four ways that should be about as fast. Every spelling is checked against a run of
 * its program's first on the JVM. {@link Harness} has the options.
 */
public final class Main {
    private static final double EXACT = 0;
    /** For sums of doubles that a stream compensates, or that may be added in any order. */
    private static final double ROUNDING = 1e-11;

    private static final List<Entry> ALL = Stream.of(
                    program("product", Product::new, EXACT)
                            .as("rows", Product::rows)
                            .as("dots", Product::dots)
                            .as("stream", Product::stream),
                    program("heat", Heat::new, EXACT)
                            .as("flat", Heat::flat)
                            .as("fields", Heat::fields)
                            .as("returned", Heat::returned),
                    program("gravity", Gravity::new, EXACT)
                            .as("columns", Gravity::columns)
                            .as("records", Gravity::records)
                            .as("objects", Gravity::objects),
                    program("totals", Totals::new, EXACT)
                            .as("columns", Totals::columns)
                            .as("records", Totals::records)
                            .as("segment", Totals::segment),
                    program("revenue", Revenue::new, ROUNDING)
                            .as("loop", Revenue::loop)
                            .as("indices", Revenue::indices)
                            .as("records", Revenue::records)
                            .as("unmodifiable", Revenue::unmodifiable),
                    program("nearest", Nearest::new, EXACT)
                            .as("flat", Nearest::flat)
                            .as("rows", Nearest::rows)
                            .as("stream", Nearest::stream),
                    program("ranks", Ranks::new, ROUNDING)
                            .as("offsets", Ranks::offsets)
                            .as("lists", Ranks::lists)
                            .as("stream", Ranks::stream),
                    program("blur", Blur::new, EXACT)
                            .as("flat", Blur::flat)
                            .as("rows", Blur::rows)
                            .as("buffer", Blur::buffer),
                    program("means", Means::new, ROUNDING)
                            .as("columns", Means::byColumns)
                            .as("rows", Means::byRows)
                            .as("helper", Means::helper),
                    program("select", Select::new, EXACT)
                            .as("cursor", Select::cursor)
                            .as("stream", Select::stream)
                            .as("buffer", Select::buffer))
            .flatMap(program -> program.entries.stream())
            .toList();

    private Main() {}

    public static void main(String[] args) {
        Harness.run(ALL, args);
    }

    private static <T> Program<T> program(String name, Function<Boolean, T> data, double tolerance) {
        return new Program<>(name, data, tolerance);
    }

    /** Gathers the spellings of one program. */
    private static final class Program<T> {
        private final String name;
        private final Function<Boolean, T> data;
        private final double tolerance;
        private final List<Function<T, Spelling>> spellings = new ArrayList<>();
        private final List<Entry> entries = new ArrayList<>();

        Program(String name, Function<Boolean, T> data, double tolerance) {
            this.name = name;
            this.data = data;
            this.tolerance = tolerance;
        }

        Program<T> as(String suffix, Function<T, Spelling> spelling) {
            spellings.add(spelling);
            entries.add(new Entry(name + "_" + suffix, large -> {
                Spelling timed = spelling.apply(data.apply(large));
                return new Job(
                        new TaskGraph(name).task(suffix, timed.task()), () -> isRight(timed, large), timed.result());
            }));
            return this;
        }

        private boolean isRight(Spelling timed, boolean large) {
            Spelling first = spellings.getFirst().apply(data.apply(large));
            first.task().apply();
            return Agreement.holds(
                    name,
                    new Object[] {timed.numbers().get()},
                    new Object[] {first.numbers().get()},
                    tolerance);
        }
    }
}
