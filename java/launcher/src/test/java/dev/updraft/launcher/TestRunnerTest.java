package dev.updraft.launcher;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertLinesMatch;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.updraft.launcher.samples.Samples;
import java.io.ByteArrayOutputStream;
import java.io.PrintStream;
import java.util.List;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class TestRunnerTest {
    private final ByteArrayOutputStream output = new ByteArrayOutputStream();
    private final Report report = new Report(new PrintStream(output, true, UTF_8), Report.Detail.TESTS);

    @Test
    void aJUnit4ClassReportsPassesFailuresAndSkips() {
        TestRunner.run(Samples.Four.class.getName(), report);
        assertLinesMatch(
                List.of(
                        "Test: class " + Samples.Four.class.getName(),
                        "\tRunning test: fails ................ [FAILED]",
                        "\t\t\\_[REASON] java.lang.AssertionError: expected:<1> but was:<2>",
                        ">> frames >>",
                        "\tRunning test: passes ................ [PASS]",
                        "\tRunning test: skips ................ [SPIRV UNSUPPORTED]",
                        "Test ran: 3, Failed: 1, Unsupported: 1"),
                lines());
        assertFalse(report.passed());
    }

    @Test
    void aNamedMethodRunsAloneWithAllItsArguments() {
        TestRunner.run(Samples.Five.class.getName() + " # positive", report);
        assertEquals("Test: class " + Samples.Five.class.getName() + "#positive", lines().getFirst());
        assertEquals("Test ran: 2, Failed: 0, Unsupported: 0", lines().getLast());
        assertTrue(report.passed());
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "NoSuchClass",
                "java.lang.String",
                "dev.updraft.launcher.samples.Samples$Four#noSuchMethod",
                "dev.updraft.launcher.samples.Samples$BrokenSetUp"
            })
    void runningNothingIsAFailure(String test) {
        TestRunner.run(test, report);
        assertEquals("Test ran: 1, Failed: 1, Unsupported: 0", lines().getLast());
        assertFalse(report.passed());
    }

    private List<String> lines() {
        return output.toString(UTF_8).lines().toList();
    }
}
