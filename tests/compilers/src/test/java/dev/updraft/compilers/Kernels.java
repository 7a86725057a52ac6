package dev.updraft.compilers;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import dev.updraft.Updraft;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.PrintStream;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.function.BiConsumer;
import java.util.stream.IntStream;
import javax.tools.ToolProvider;

/** Makes and runs kernels that map one {@code int[]} to another. */
final class Kernels {
    private Kernels() {}

    /** Compiles a class {@code Kernel} whose parallel loop stores {@code expression} of each input {@code x}. */
    static void compile(Path folder, String expression, String members, String... options) throws IOException {
        Path source = Files.writeString(folder.resolve("Kernel.java"), """
                import uk.ac.manchester.tornado.api.annotations.Parallel;
                public class Kernel implements java.util.function.BiConsumer<int[], int[]> {
                    public void accept(int[] inputs, int[] outputs) {
                        for (@Parallel int i = 0; i < inputs.length; i++) {
                            int x = inputs[i];
                            outputs[i] = %s;
                        }
                    }
                    %s
                }
                """.formatted(expression, members));
        List<String> arguments = new ArrayList<>(List.of(options));
        arguments.addAll(
                List.of("-nowarn", "-Xlint:-options", "-cp", System.getProperty("java.class.path"), source.toString()));
        assertEquals(0, ToolProvider.getSystemJavaCompiler().run(null, null, null, arguments.toArray(String[]::new)));
    }

    static URLClassLoader loaderOf(Path folder) throws IOException {
        return new URLClassLoader(new URL[] {folder.toUri().toURL()}, Kernels.class.getClassLoader());
    }

    @SuppressWarnings("unchecked")
    static BiConsumer<int[], int[]> load(ClassLoader loader, String name) throws ReflectiveOperationException {
        return (BiConsumer<int[], int[]>)
                loader.loadClass(name).getConstructor().newInstance();
    }

    static int[] onDevice(BiConsumer<int[], int[]> kernel, int... inputs) {
        int[] outputs = new int[inputs.length];
        long launches = Updraft.kernelLaunches();
        Updraft.run(kernel::accept, inputs, outputs);
        assertTrue(Updraft.kernelLaunches() > launches, "no kernel ran");
        return outputs;
    }

    /** Asserts that the device gives the JVM's results, and has nothing to say about loops that run in order. */
    static void assertSameAsJvm(BiConsumer<int[], int[]> kernel) {
        int[] inputs = IntStream.range(0, 301).toArray();
        int[] expected = new int[inputs.length];
        kernel.accept(inputs, expected);
        PrintStream original = System.err;
        var notices = new ByteArrayOutputStream();
        System.setErr(new PrintStream(notices, true, StandardCharsets.UTF_8));
        try {
            assertArrayEquals(expected, onDevice(kernel, inputs));
        } finally {
            System.setErr(original);
        }
        assertEquals(
                List.of(),
                notices.toString(StandardCharsets.UTF_8)
                        .lines()
                        .filter(line -> line.contains("[Updraft]"))
                        .toList());
    }
}
