package dev.updraft.compilers;

import static org.junit.jupiter.api.Assertions.assertEquals;

import java.util.List;
import jdk.jshell.JShell;
import org.junit.jupiter.api.Test;

/** A plan runs the code that its classes have now. */
final class RedefinitionTest {
    @Test
    void aKernelThatIsEditedInJshellIsCompiledAgain() {
        String kernel = "void fill(int[] a) { for (int i = 0; i < a.length; i++) a[i] = i + %d; }";
        try (JShell shell = JShell.create()) {
            shell.addToClasspath(System.getProperty("java.class.path"));
            List.of(
                            "import uk.ac.manchester.tornado.api.*;",
                            "int[] x = new int[100];",
                            kernel.formatted(1),
                            "var graph = new TaskGraph(\"g\").task(\"t\", () -> fill(x)).transferToHost(1, x);",
                            "var plan = new TornadoExecutionPlan(graph.snapshot());",
                            "plan.execute();",
                            "int first = x[7];",
                            kernel.formatted(2),
                            "plan.execute();")
                    .forEach(shell::eval);
            assertEquals("809", shell.eval("100 * first + x[7]").getFirst().value());
        }
    }
}
