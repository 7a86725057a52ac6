package routines;

import java.util.stream.Stream;
import programs.Harness;

/**
 * Times and checks the routines of {@code dev.updraft.algorithms}, with the options of {@link Harness}. As its peer does,
 * a routine that works in place copies its input first.
 */
public final class Main {
    private Main() {}

    public static void main(String[] args) {
        Harness.run(
                Stream.of(Sorts.ALL, Transforms.ALL, Solvers.ALL)
                        .flatMap(list -> list.stream())
                        .toList(),
                args);
    }
}
