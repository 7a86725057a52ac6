package dev.updraft.compilers;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import java.nio.file.Path;
import java.util.function.BiConsumer;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Any compiler's class files serve as kernels. */
final class LanguagesTest {
    /** What javac compiles differently from one release to another: private access, enum switches and concatenation. */
    private static final String MEMBERS = """
            enum Parity { EVEN, ODD }
            private int secret = 3;
            private class Inner {
                private int scale(int x) { return x * secret; }
            }
            int mix(int x) {
                if (x < 0) throw new IllegalStateException("negative: " + x + '!');
                java.util.function.IntUnaryOperator step = y -> new Inner().scale(y) + secret;
                switch (Parity.values()[x % 2]) {
                    case EVEN: return step.applyAsInt(x);
                    default: return -x;
                }
            }
            """;

    private static BiConsumer<int[], int[]> load(String name) throws ReflectiveOperationException {
        return Kernels.load(LanguagesTest.class.getClassLoader(), "dev.updraft.compilers." + name);
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "kotlin.Until",
                "kotlin.Inclusive",
                "kotlin.Idioms",
                "scalac.While",
                "scalac.Ranges",
                "scalac.Idioms"
            })
    void kotlinAndScalaRunInParallel(String name) throws Exception {
        Kernels.assertSameAsJvm(load(name));
    }

    @ParameterizedTest
    @CsvSource({"kotlin.Idioms, too large: 1000", "scalac.Idioms, requirement failed: too large: 1000"})
    void theirPreconditionsThrow(String name, String message) throws Exception {
        BiConsumer<int[], int[]> kernel = load(name);
        assertEquals(
                message,
                assertThrows(IllegalArgumentException.class, () -> Kernels.onDevice(kernel, 1000))
                        .getMessage());
    }

    @ParameterizedTest
    @CsvSource({"8, -g", "8, -g:none", "9, -g", "11, -g:none", "17, -g", "21, -g:none", "22, -g:lines"})
    void everyReleaseOfJavaWorksWithOrWithoutDebugInformation(String release, String debug, @TempDir Path folder)
            throws Exception {
        Kernels.compile(folder, "mix(x)", MEMBERS, "--release", release, debug);
        try (var loader = Kernels.loaderOf(folder)) {
            BiConsumer<int[], int[]> kernel = Kernels.load(loader, "Kernel");
            Kernels.assertSameAsJvm(kernel);
            assertEquals(
                    "negative: -4!",
                    assertThrows(IllegalStateException.class, () -> Kernels.onDevice(kernel, -4))
                            .getMessage());
        }
    }
}
