package dev.updraft.launcher;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/** The {@code tornado} command. */
@Command(
        name = "tornado",
        customSynopsis = "tornado [flags] (Class | -m module/Class | -jar file) [arguments | --params \"arguments\"]",
        description = "Runs a Java program with Updraft.",
        sortOptions = false)
public final class RunCommand implements Callable<Integer> {
    private static final String PARAMS = "--params";
    private static final String MODULE = "tornado.api";

    @Mixin
    JvmFlags flags = new JvmFlags();

    @Option(names = "--devices", description = "List the devices.")
    boolean devices;

    @Option(names = "-version", description = "Print the JVM's version.")
    boolean javaVersion;

    @Option(
            names = {"-m", "--module"},
            description = "The program is named as module/Class.")
    boolean module;

    @Option(names = "-jar", description = "The program is a jar.")
    boolean jar;

    @Option(names = "--module-path", paramLabel = "PATH", description = "Where the program's modules are.")
    @Nullable
    String modulePath;

    @Option(names = PARAMS, paramLabel = "ARGUMENTS", description = "The program's arguments, as one argument.")
    String params = "";

    @Option(names = "--dumpProfiler", paramLabel = "FILE", description = "Profile, and append the JSON to a file.")
    @Nullable
    String profilerFile;

    @Option(names = "--dumpBC", paramLabel = "FOLDER", description = "Set tornado.dump.bytecodes.dir.")
    @Nullable
    String bytecodeFolder;

    @Option(names = "--enableConcurrentDevices", description = "Run tasks on different devices at the same time.")
    boolean concurrentDevices;

    @Option(names = "--printJavaFlags", description = "Print the java command that would be used, up to the program.")
    boolean printJavaFlags;

    @Option(names = "--generate-argfile", description = "Write tornado-argfile, for 'java @tornado-argfile'.")
    boolean generateArgfile;

    @Option(names = "--truffle", hidden = true)
    @Nullable
    String truffleLanguage;

    @Parameters(hidden = true)
    List<String> program = new ArrayList<>();

    private final Installation installation;

    RunCommand(Installation installation) {
        this.installation = installation;
    }

    /** Exits with the program's exit code. */
    public static void main(String[] args) {
        System.exit(new RunCommand(Installation.current()).parser().execute(args));
    }

    CommandLine parser() {
        // What follows the program's name belongs to the program.
        return Commands.parser(this).setStopAtPositional(true);
    }

    @Override
    public Integer call() throws IOException, InterruptedException {
        if (flags.version) {
            System.out.print(Version.text());
        } else if (printJavaFlags) {
            System.out.println(Words.forShell(Installation.java(options(modulePath != null))));
        } else if (generateArgfile) {
            // On the module path, Updraft survives a -cp that follows the file.
            List<String> lines =
                    options(true).stream().map(Words::forArgumentFile).toList();
            System.out.println("Wrote " + Files.write(Path.of("tornado-argfile").toAbsolutePath(), lines));
        } else {
            return Installation.run(Installation.java(javaArguments()));
        }
        return 0;
    }

    List<String> javaArguments() {
        if (truffleLanguage != null) {
            throw flags.usageError("Updraft does not run Truffle languages.");
        }
        if (javaVersion) {
            return List.of("-version");
        }
        if (devices) {
            return flags.toolArguments(installation, List.of(), DeviceList.class);
        }
        if (program.isEmpty()) {
            throw flags.usageError("Name a class, a module with -m, or a jar with -jar.");
        }
        // With -jar, the JVM ignores the class path.
        List<String> arguments = options(module || jar || modulePath != null);
        if (module || jar) {
            arguments.add(module ? "-m" : "-jar");
        }
        arguments.add(program.getFirst());
        arguments.addAll(Words.split(params));
        arguments.addAll(programArguments(program.subList(1, program.size())));
        return arguments;
    }

    private static List<String> programArguments(List<String> words) {
        if (words.size() == 2 && words.getFirst().equals(PARAMS)) {
            return Words.split(words.getLast());
        }
        if (words.size() == 1 && words.getFirst().startsWith(PARAMS + "=")) {
            return Words.split(words.getFirst().substring(PARAMS.length() + 1));
        }
        return words;
    }

    private List<String> options(boolean asModule) {
        var options = new ArrayList<String>();
        String library = installation.library();
        if (asModule) {
            options.add("--enable-native-access=" + MODULE);
            options.add(
                    "--module-path=" + (modulePath == null ? library : Installation.joinPaths(library, modulePath)));
            options.add("--add-modules=" + (module ? MODULE : "ALL-MODULE-PATH"));
            options.addAll(List.of("-cp", flags.classPath));
        } else {
            options.add("--enable-native-access=ALL-UNNAMED");
            options.addAll(List.of("-cp", Installation.joinPaths(library, flags.classPath)));
        }
        JvmFlags.enable(options, "concurrent.devices", concurrentDevices);
        if (profilerFile != null) {
            JvmFlags.enable(options, "profiler", true);
            JvmFlags.enable(options, "log.profiler", flags.profiler != JvmFlags.Profiler.CONSOLE);
            options.add("-Dtornado.profiler.dump.dir=" + profilerFile);
        }
        if (bytecodeFolder != null) {
            options.add("-Dtornado.dump.bytecodes.dir=" + bytecodeFolder);
        }
        options.addAll(flags.options());
        return options;
    }
}
