package dev.updraft.compilers;

import static java.util.stream.Collectors.joining;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.file.Path;
import java.util.concurrent.Callable;
import java.util.concurrent.FutureTask;
import java.util.function.BiConsumer;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import uk.ac.manchester.tornado.api.exceptions.TornadoBailoutRuntimeException;

/** Kernels near the limits run, and those beyond are refused, on a thread with little stack. */
final class LimitsTest {
    private static final long SMALL_STACK = 256 << 10;
    private static final long LARGE_STACK = 256 << 20;

    @TempDir
    Path folder;

    private static <T> T withStack(long bytes, Callable<T> work) throws Exception {
        var task = new FutureTask<>(work);
        new Thread(null, task, "limits", bytes).start();
        return task.get();
    }

    /** A kernel that calls {@code f0}, the first of a chain of methods whose bodies are given by their numbers. */
    private BiConsumer<int[], int[]> chain(int length, IntFunction<String> body) throws Exception {
        String methods = IntStream.range(0, length)
                .mapToObj(k -> "static int f%d(int x) { %s }".formatted(k, body.apply(k)))
                .collect(joining("\n", "", "static int f%d(int x) { return x; }".formatted(length)));
        return withStack(LARGE_STACK, () -> {
            Kernels.compile(folder, "f0(x)", methods);
            return Kernels.load(Kernels.loaderOf(folder), "Kernel");
        });
    }

    private static void assertRuns(BiConsumer<int[], int[]> kernel) throws Exception {
        withStack(SMALL_STACK, () -> {
            Kernels.assertSameAsJvm(kernel);
            return kernel;
        });
    }

    private static void assertRefused(BiConsumer<int[], int[]> kernel, String cause) throws Exception {
        String message = withStack(
                        SMALL_STACK,
                        () -> assertThrows(TornadoBailoutRuntimeException.class, () -> Kernels.onDevice(kernel, 1)))
                .getMessage();
        assertTrue(message.contains(cause), message);
        assertTrue(message.lines().count() < 25, message);
    }

    private static String nestedBranches(int depth) {
        String opening = IntStream.range(0, depth)
                .mapToObj(k -> "if (x %% %d != 1) { x += 3;".formatted(k + 50))
                .collect(joining());
        return opening + "x /= 2; }".repeat(depth) + "return x;";
    }

    @Test
    void aLongChainOfCallsIsInlined() throws Exception {
        assertRuns(chain(500, k -> "return f%d(x * 3 + 1) ^ x;".formatted(k + 1)));
    }

    @Test
    void aLongerChainIsRefused() throws Exception {
        assertRefused(chain(600, k -> "return f%d(x) + 1;".formatted(k + 1)), "calls are nested more than 512 deep");
    }

    @Test
    void deepBranchesRun() throws Exception {
        assertRuns(chain(1, k -> nestedBranches(200)));
    }

    @Test
    void deeperBranchesAreRefused() throws Exception {
        assertRefused(chain(1, k -> nestedBranches(1200)), "nested more than 1000 deep");
    }

    @Test
    void deepLoopsThatChangeAnObjectRun() throws Exception {
        String loops = IntStream.range(0, 24)
                .mapToObj(k -> "for (int i%d = 0; i%<d < 1 + x / (280 + %<d * 5); i%<d++)".formatted(k))
                .collect(joining());
        assertRuns(chain(1, k -> "int[] count = {0}; " + loops + " count[0]++; return count[0];"));
    }

    @Test
    void aSwitchMayHaveThousandsOfCases() throws Exception {
        String cases = IntStream.range(0, 2000)
                .mapToObj(k -> "case %d: return x * %d;".formatted(k, k * k % 97))
                .collect(joining());
        assertRuns(chain(1, k -> "switch (x * 7) { " + cases + " default: return 0; }"));
    }

    @Test
    void runawayInliningIsRefused() throws Exception {
        assertRefused(
                chain(40, k -> "return f%d(x) * f%<d(x + 1);".formatted(k + 1)), "more than 2000000 instructions");
    }
}
