package dev.updraft.launcher;

import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Model.CommandSpec;
import picocli.CommandLine.Option;
import picocli.CommandLine.ParameterException;
import picocli.CommandLine.Spec;

/** The flags that both commands share. Each becomes options for the JVM that they start. */
final class JvmFlags {
    enum Profiler {
        SILENT,
        CONSOLE
    }

    @Spec(Spec.Target.MIXEE)
    @Nullable
    CommandSpec command;

    @Option(
            names = {"-h", "--help"},
            usageHelp = true,
            description = "Print this help.")
    boolean help;

    @Option(names = "--version", description = "Print Updraft's version and back ends.")
    boolean version;

    @Option(
            names = {"-J", "--jvm"},
            paramLabel = "OPTIONS",
            description = "Options for the JVM, as one argument.")
    List<String> jvm = new ArrayList<>();

    @Option(names = "-D", paramLabel = "NAME=VALUE", mapFallbackValue = "", description = "Set a system property.")
    Map<String, String> properties = new LinkedHashMap<>();

    @Option(names = "-X", paramLabel = "OPTION", description = "Pass an option such as -Xmx4g to the JVM.")
    List<String> extraOptions = new ArrayList<>();

    @Option(
            names = {"-cp", "--cp", "-classpath", "--classpath"},
            paramLabel = "PATH",
            description = "Where the program's classes are. The default is CLASSPATH, or else this folder.")
    String classPath = Objects.requireNonNullElse(System.getenv("CLASSPATH"), ".");

    @Option(
            names = {"-ea", "--ea", "--enableAssertions"},
            description = "Enable assertions.")
    boolean assertions;

    @Option(
            names = {"-d", "--debug"},
            description = "Print what is compiled, and the files that hold it.")
    boolean debug;

    @Option(names = "--fullDebug", description = "As --debug, with more detail.")
    boolean fullDebug;

    @Option(names = "--threadInfo", description = "Print the device and the grid of each launch.")
    boolean threadInfo;

    @Option(
            names = {"-pk", "--printKernel"},
            description = "Print each kernel.")
    boolean printKernel;

    @Option(
            names = {"-pbc", "--printBytecodes"},
            description = "Set tornado.print.bytecodes.")
    boolean printBytecodes;

    @Option(names = "--enableProfiler", paramLabel = "silent|console", description = "Time kernels and transfers.")
    @Nullable
    Profiler profiler;

    @Option(
            names = {"--igv", "--igvLowTier"},
            hidden = true)
    boolean graphViewer;

    /** Returns the JVM's options. The user's own come last, so that they win. */
    List<String> options() {
        if (graphViewer) {
            throw usageError("Updraft does not use Graal, so it has no graphs for IGV. Try --printKernel.");
        }
        var options = new ArrayList<String>();
        if (assertions) {
            options.add("-ea");
        }
        enable(options, "debug", debug);
        enable(options, "fullDebug", fullDebug);
        enable(options, "threadInfo", threadInfo);
        enable(options, "printKernel", printKernel);
        enable(options, "print.bytecodes", printBytecodes);
        enable(options, "profiler", profiler != null);
        enable(options, "log.profiler", profiler == Profiler.SILENT);
        properties.forEach((name, value) -> options.add("-D" + name + "=" + value));
        extraOptions.forEach(option -> options.add("-X" + option));
        jvm.forEach(line -> options.addAll(Words.split(line)));
        return options;
    }

    static void enable(List<String> options, String flag, boolean enabled) {
        if (enabled) {
            options.add("-Dtornado." + flag + "=true");
        }
    }

    /** Returns the arguments for {@code java} that run one of the launcher's own classes beside the user's. */
    List<String> toolArguments(Installation installation, List<String> defaults, Class<?> main) {
        var arguments = new ArrayList<>(defaults);
        arguments.add("--enable-native-access=ALL-UNNAMED");
        arguments.addAll(options());
        arguments.add("-cp");
        arguments.add(Installation.joinPaths(installation.library(), installation.tools(), classPath));
        arguments.add(main.getName());
        return arguments;
    }

    ParameterException usageError(String message) {
        return new ParameterException(Objects.requireNonNull(command).commandLine(), message);
    }
}
