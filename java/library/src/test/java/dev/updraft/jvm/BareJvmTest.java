package dev.updraft.jvm;

import static org.junit.jupiter.api.Assertions.assertEquals;

import dev.updraft.Updraft;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;

/** The JVM device starts in a JVM that was given no option at all. */
class BareJvmTest {
    public static void main(String[] arguments) {
        System.setProperty("updraft.device", "jvm");
        int[] answer = new int[1];
        Updraft.run(() -> answer[0] = 42);
        System.out.print(answer[0]);
    }

    @Test
    void aTaskRuns() throws Exception {
        String java = Path.of(System.getProperty("java.home"), "bin", "java").toString();
        var command = new ProcessBuilder(java, BareJvmTest.class.getName()).redirectErrorStream(true);
        command.environment().keySet().removeIf(name -> name.endsWith("_OPTIONS"));
        command.environment().put("CLASSPATH", System.getProperty("java.class.path"));
        Process child = command.start();
        assertEquals("42", new String(child.getInputStream().readAllBytes(), StandardCharsets.UTF_8));
        assertEquals(0, child.waitFor());
    }
}
