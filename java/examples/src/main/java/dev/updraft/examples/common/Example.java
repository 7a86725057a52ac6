package dev.updraft.examples.common;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Objects;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.ParameterException;
import picocli.CommandLine.Spec;
import uk.ac.manchester.tornado.api.exceptions.TornadoExecutionPlanException;
import uk.ac.manchester.tornado.api.runtime.TornadoRuntimeProvider;

/** A program that checks its own result: it exits with 0 if every check holds, 1 if not, and 2 on bad arguments. */
public abstract class Example implements Callable<Integer> {
    @Spec
    @Nullable
    CommandSpec spec;

    @Option(names = "--pictures", paramLabel = "FOLDER", description = "Where the picture goes.")
    Path pictures = Path.of("build", "demo");

    /** Creates the command with its defaults. */
    protected Example() {}

    /** Does the work and reports its checks. */
    protected abstract void run(Report report) throws IOException, TornadoExecutionPlanException;

    @Override
    public final Integer call() throws IOException, TornadoExecutionPlanException {
        System.out.println("Running on "
                + TornadoRuntimeProvider.getTornadoRuntime().getDefaultDevice().getDeviceName());
        Report report = new Report();
        run(report);
        return report.passed() ? 0 : 1;
    }

    /** Refuses the command line unless {@code condition} holds. */
    protected final void require(boolean condition, String message) {
        if (!condition) {
            throw new ParameterException(Objects.requireNonNull(spec).commandLine(), message);
        }
    }

    /** Writes the picture under the command's name. */
    protected final void save(Picture picture) throws IOException {
        Path file = Files.createDirectories(pictures)
                .resolve(Objects.requireNonNull(spec).name() + ".png");
        picture.write(file);
        System.out.println("Wrote " + file);
    }
}
