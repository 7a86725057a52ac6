package routines;

import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.stream.Stream;
import programs.Entry;
import programs.Harness;

/**
 * Times and checks the routines of {@code dev.updraft.algorithms}, with the options of {@link Harness}. A name may bring a
 * size of its own, as in {@code cholesky:10000x16}. As its peer does, a routine that works in place copies its input first.
 */
public final class Main {
    private Main() {}

    public static void main(String[] args) {
        List<Entry> entries = new ArrayList<>();
        for (Routine routine : Stream.of(Sorts.ALL, Transforms.ALL, Solvers.ALL)
                .flatMap(List::stream)
                .toList()) {
            entries.add(routine.entry());
            for (String word : args) {
                String[] parts = word.toLowerCase(Locale.ROOT).split(":", 2);
                if (parts.length == 2 && parts[0].equals(routine.name()) && routine.takes(parts[1])) {
                    entries.add(routine.entryAt(parts[1]));
                }
            }
        }
        Harness.run(entries, args);
    }
}
