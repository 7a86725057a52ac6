package dev.updraft.launcher;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Option;
import picocli.CommandLine.Parameters;

/** The {@code tornado-test} command. */
@Command(
        name = "tornado-test",
        customSynopsis = "tornado-test [flags] [Class[#method]...]",
        description = "Runs JUnit 4 and 5 tests with no fallback to the JVM. With no class, checks the device with "
                + "Updraft's own tests.",
        sortOptions = false)
public final class TestCommand implements Callable<Integer> {
    private static final Pattern DEVICE = Pattern.compile("(?:(\\S+?)\\s*=\\s*)?(\\d+)\\s*:\\s*(\\d+)");

    @Mixin
    JvmFlags flags = new JvmFlags();

    @Option(
            names = {"-V", "--verbose"},
            description = "Print a line for each test.")
    boolean verbose;

    @Option(
            names = {"-l", "--live"},
            description = "Print each line as its test ends, not when its class does.")
    boolean live;

    @Option(names = "--device", paramLabel = "B:D", description = "The device, as listed by 'tornado --devices'.")
    @Nullable
    String device;

    @Option(names = "--printExec", description = "Print the java command.")
    boolean printCommand;

    @Option(names = "--uncompressed", description = "Turn off compressed object pointers.")
    boolean uncompressed;

    @Option(
            names = {"-f", "--fast", "-qp", "--quickPass", "--junit"},
            description = "Accepted, with no effect.")
    boolean ignored;

    @Option(names = "--monitorClass", paramLabel = "CLASS", description = "Accepted, with no effect.")
    @Nullable
    String monitored;

    @Parameters(hidden = true)
    List<String> tests = new ArrayList<>();

    private final Installation installation;

    TestCommand(Installation installation) {
        this.installation = installation;
    }

    /** Exits with 1 if a test failed or none could run. */
    public static void main(String[] args) {
        System.exit(Commands.parser(new TestCommand(Installation.current())).execute(args));
    }

    @Override
    public Integer call() throws IOException, InterruptedException {
        if (flags.version) {
            System.out.print(Version.text());
            return 0;
        }
        List<String> command = Installation.java(javaArguments());
        if (printCommand) {
            System.out.println(Words.forShell(command));
        }
        int status = Installation.run(command);
        if (status > 1) {
            System.err.println("tornado-test: the JVM that ran the tests ended with status " + status);
        }
        Path folder = Path.of("").toAbsolutePath();
        if (Files.isWritable(folder)) {
            Files.writeString(folder.resolve(".unittestingStatus"), status == 0 ? "OK" : "FAIL");
        }
        return status == 0 ? 0 : 1;
    }

    List<String> javaArguments() {
        var defaults = new ArrayList<>(List.of("-Xmx6g", "-Dtornado.recover.bailout=false"));
        if (uncompressed) {
            defaults.add("-XX:-UseCompressedOops");
        }
        if (device != null) {
            defaults.addAll(deviceOptions(device));
        }
        List<String> arguments = flags.toolArguments(installation, defaults, TestRunner.class);
        arguments.add((live ? Report.Detail.LIVE : verbose ? Report.Detail.TESTS : Report.Detail.FAILURES).name());
        arguments.addAll(tests);
        return arguments;
    }

    private List<String> deviceOptions(String choice) {
        Matcher parts = DEVICE.matcher(choice.strip());
        if (!parts.matches()) {
            throw flags.usageError("--device takes a pair such as 0:1, or s0.t0.device=0:1, not '" + choice + "'.");
        }
        return parts.group(1) == null
                ? List.of("-Dtornado.backend=" + parts.group(2), "-Dtornado.device=" + parts.group(3))
                : List.of("-D" + parts.group(1) + "=" + parts.group(2) + ":" + parts.group(3));
    }
}
