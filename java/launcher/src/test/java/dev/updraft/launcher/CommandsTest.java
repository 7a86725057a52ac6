package dev.updraft.launcher;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.Test;
import picocli.CommandLine.ParameterException;

class CommandsTest {
    private static final Installation HOME = new Installation(Path.of("my tools"));

    @Test
    void flagsBecomePropertiesAndTheUsersOwnComeLast() {
        List<String> java =
                tornado("--threadInfo", "-pk", "--enableProfiler", "Silent", "--jvm", " -Xmx1g  -Da='b c'", "M");
        assertEquals(
                List.of(
                        "-Dtornado.threadInfo=true",
                        "-Dtornado.printKernel=true",
                        "-Dtornado.profiler=true",
                        "-Dtornado.log.profiler=true",
                        "-Xmx1g",
                        "-Da=b c",
                        "M"),
                java.subList(3, java.size()));
    }

    @Test
    void theJvmsExtraOptionsNeedNoQuoting() {
        assertEnds(
                List.of("-Xmx4g", "-XX:MaxDirectMemorySize=1g", "M"),
                tornado("-Xmx4g", "-XX:MaxDirectMemorySize=1g", "M"));
    }

    @Test
    void devicesAreListedEvenIfTheFlagsNameNone() throws Exception {
        List<String> command = Installation.java(List.of(
                "-Dupdraft.device=jvm",
                "-Dtornado.backend=7",
                "-cp",
                System.getProperty("java.class.path"),
                DeviceList.class.getName()));
        Process list = new ProcessBuilder(command).redirectErrorStream(true).start();
        List<String> lines = list.inputReader().lines().toList();
        assertTrue(lines.contains("  Tornado device=0:0"), lines::toString);
        assertTrue(lines.stream().anyMatch(line -> line.contains("no backend 7")), lines::toString);
    }

    @Test
    void whatFollowsTheProgramBelongsToIt() {
        assertEnds(List.of("Main", "--debug", "@file", "é b"), tornado("Main", "--debug", "@file", "é b"));
        assertEnds(List.of("-jar", "a.jar", "-cp", "x"), tornado("-jar", "a.jar", "-cp", "x"));
    }

    @Test
    void paramsAreSplitWhereverTheyStand() {
        assertEnds(List.of("-m", "m/M", "1", "two words"), tornado("-m", "m/M", "--params", "1 \"two words\""));
        assertEnds(List.of("M", "1", "it's"), tornado("M", "--params=1 it's"));
        assertEnds(List.of("M", "-n", "2"), tornado("--params", "-n 2", "M"));
    }

    @Test
    void aJarOrModuleGetsUpdraftOnTheModulePath() {
        assertTrue(tornado("-jar", "a.jar").contains("--module-path=" + HOME.library()));
        assertTrue(tornado("--module-path", "mods", "-m", "m/M")
                .contains("--module-path=" + Installation.joinPaths(HOME.library(), "mods")));
    }

    @Test
    void whatIsOutOfScopeSaysSo() {
        assertRefused("IGV", () -> tornado("--igv", "M"));
        assertRefused("Truffle", () -> tornado("--truffle", "python", "a.py"));
        assertRefused("Name a class", () -> tornado("--debug"));
        assertRefused("such as 0:1", () -> tornadoTest("--device", "gpu"));
    }

    @Test
    void testsRunWithNoFallbackOnTheChosenDevice() {
        List<String> java = tornadoTest("-V", "--fast", "--device", " 1 : 2", "-J-Dx=y", "A#b", "--ea");
        assertTrue(java.containsAll(List.of(
                "-Dtornado.recover.bailout=false", "-Dtornado.backend=1", "-Dtornado.device=2", "-Dx=y", "-ea")));
        assertEnds(List.of("TESTS", "A#b"), java);
        assertTrue(tornadoTest("--device", "s0.t0.device=0:1").contains("-Ds0.t0.device=0:1"));
    }

    @Test
    void printedCommandsKeepTheirWords() {
        assertEquals("java 'a b' 'it'\\''s' '$HOME'", Words.forShell(List.of("java", "a b", "it's", "$HOME")));
        assertEquals("\"C:\\\\a \\\"b\\\"\"", Words.forArgumentFile("C:\\a \"b\""));
    }

    private static List<String> tornado(String... arguments) {
        var command = new RunCommand(HOME);
        command.parser().parseArgs(arguments);
        return command.javaArguments();
    }

    private static List<String> tornadoTest(String... arguments) {
        var command = new TestCommand(HOME);
        Commands.parser(command).parseArgs(arguments);
        return command.javaArguments();
    }

    private static void assertEnds(List<String> expected, List<String> actual) {
        assertEquals(expected, actual.subList(actual.size() - expected.size(), actual.size()));
    }

    private static void assertRefused(String cause, Runnable action) {
        String message = assertThrows(ParameterException.class, action::run).getMessage();
        assertTrue(message.contains(cause), message);
    }
}
