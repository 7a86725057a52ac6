package dev.updraft.compilers;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.attribute.FileTime;
import java.util.function.BiConsumer;
import java.util.jar.JarEntry;
import java.util.jar.JarOutputStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import uk.ac.manchester.tornado.api.exceptions.TornadoBailoutRuntimeException;

/** What is compiled is the class that the JVM runs, or nothing. */
final class ClassBytesTest {
    @TempDir
    Path folder;

    private static void assertRefused(BiConsumer<int[], int[]> kernel, String cause) {
        var refusal = assertThrows(TornadoBailoutRuntimeException.class, () -> Kernels.onDevice(kernel, 1));
        assertTrue(refusal.getMessage().contains(cause), refusal.getMessage());
    }

    @ParameterizedTest
    @CsvSource({"x * 2, x * 3", "x + 100000, x + 100001"})
    void aFileThatChangedAfterLoadingIsRefused(String before, String after) throws Exception {
        Kernels.compile(folder, before, "");
        try (var loader = Kernels.loaderOf(folder)) {
            BiConsumer<int[], int[]> kernel = Kernels.load(loader, "Kernel");
            Kernels.compile(folder, after, "");
            Files.setLastModifiedTime(folder.resolve("Kernel.class"), FileTime.fromMillis(0));
            assertRefused(kernel, "the class file of Kernel differs from the class that the JVM is running");
        }
        try (var loader = Kernels.loaderOf(folder)) {
            Kernels.assertSameAsJvm(Kernels.load(loader, "Kernel"));
        }
    }

    private Path jarOf(String expression) throws Exception {
        Kernels.compile(folder, expression, "");
        Path draft = folder.resolve("draft.jar");
        try (var jar = new JarOutputStream(Files.newOutputStream(draft))) {
            jar.putNextEntry(new JarEntry("Kernel.class"));
            Files.copy(folder.resolve("Kernel.class"), jar);
        }
        return Files.move(draft, folder.resolve("my kernels+100%.jar"), StandardCopyOption.REPLACE_EXISTING);
    }

    @Test
    void aJarThatWasReplacedAfterLoadingIsRefused() throws Exception {
        Path jar = jarOf("x * 2");
        try (var first = Kernels.loaderOf(jar);
                var second = Kernels.loaderOf(jar)) {
            Kernels.assertSameAsJvm(Kernels.load(first, "Kernel"));
            BiConsumer<int[], int[]> kernel = Kernels.load(second, "Kernel");
            jarOf("x * 3");
            assertRefused(kernel, "differs from the class that the JVM is running");
        }
    }

    @Test
    void aFileThatIsGoneIsRebuilt() throws Exception {
        Kernels.compile(folder, "x", "");
        try (var loader = Kernels.loaderOf(folder)) {
            BiConsumer<int[], int[]> kernel = Kernels.load(loader, "Kernel");
            Files.delete(folder.resolve("Kernel.class"));
            Kernels.assertSameAsJvm(kernel);
        }
    }

    @Test
    void aMissingClassIsNamed() throws Exception {
        Kernels.compile(folder, "Helper.of(x)", "static class Helper { static int of(int x) { return x; } }");
        Files.delete(folder.resolve("Kernel$Helper.class"));
        try (var loader = Kernels.loaderOf(folder)) {
            assertRefused(Kernels.load(loader, "Kernel"), "the class Kernel$Helper cannot be found");
        }
    }

    /** Compiles and runs a kernel, so that its file is newer than the process. */
    static final class Child {
        private Child() {}

        public static void main(String[] args) throws Exception {
            Kernels.compile(
                    Path.of(args[0]),
                    "x % 3 == 0 ? x : new Pair(x).half()",
                    "record Pair(int x) { int half() { return x / 2; } }");
            try (var loader = Kernels.loaderOf(Path.of(args[0]))) {
                Kernels.assertSameAsJvm(Kernels.load(loader, "Kernel"));
            }
        }
    }

    @Test
    void kernelsWorkUnderJacoco() throws Exception {
        Path coverage = folder.resolve("coverage.exec");
        Process child = new ProcessBuilder(
                        Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                        "-javaagent:" + System.getProperty("jacoco.agent") + "=destfile=" + coverage,
                        "--enable-native-access=ALL-UNNAMED",
                        "-Dtornado.recover.bailout=false",
                        "-cp",
                        System.getProperty("java.class.path"),
                        Child.class.getName(),
                        folder.toString())
                .redirectErrorStream(true)
                .start();
        String output = new String(child.getInputStream().readAllBytes(), StandardCharsets.UTF_8);
        assertEquals(0, child.waitFor(), output);
        assertTrue(Files.readString(coverage, StandardCharsets.ISO_8859_1).contains("Kernel$Pair"));
    }
}
