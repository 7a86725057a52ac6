package programs;

import java.util.stream.Stream;
import programs.data.DataPrograms;
import programs.science.SciencePrograms;

/** Times and checks whole programs. {@link Harness} has the options. */
public final class Main {
    private Main() {}

    public static void main(String[] args) {
        Harness.run(
                Stream.concat(SciencePrograms.ALL.stream(), DataPrograms.ALL.stream())
                        .toList(),
                args);
    }
}
