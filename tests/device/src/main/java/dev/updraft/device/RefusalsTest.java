package dev.updraft.device;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.util.List;
import java.util.function.IntUnaryOperator;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import uk.ac.manchester.tornado.api.exceptions.TornadoBailoutRuntimeException;

/** What cannot be a kernel is refused with its source line, the cause and a way out. */
final class RefusalsTest {
    private static final int[] NEGATIVE = {-1};

    static final class Holder {
        static int total;
        Object held = "";
    }

    @BeforeAll
    static void needsTheCompiler() {
        Oracle.assumeCompiled();
    }

    private static void assertRefused(IntUnaryOperator function, String cause, String advice) {
        String message =
                String.valueOf(assertThrows(TornadoBailoutRuntimeException.class, () -> Oracle.onDevice(function, 1))
                        .getMessage());
        List<String> lines = message.lines().toList();
        assertEquals("Cannot compile Oracle.map: " + cause + ".", lines.getFirst());
        assertTrue(lines.stream().anyMatch(line -> line.matches(" {4}at .*\\(RefusalsTest\\.java:\\d+\\)")), message);
        assertEquals(advice, lines.getLast());
    }

    @Test
    void aStringThatGrowsWithoutBound() {
        assertRefused(
                x -> {
                    var text = new StringBuilder();
                    for (int k = 0; k < x; k++) {
                        text.append(k);
                    }
                    return text.toString().length();
                },
                "each iteration of this loop makes a longer string, or a longer chain of lambdas or exceptions",
                "Collect the characters in a char[], or do that on the host.");
    }

    @Test
    @SuppressWarnings("ReferenceEquality")
    void aComputedStringIsNotTheLiteral() {
        assertRefused(
                x -> {
                    int three = 3;
                    return "a" + three == "a3" ? 1 : 0;
                },
                "it compares two String objects with ==",
                "Use equals or instanceof.");
    }

    @Test
    void aWarningAboutTheDataOnlyMattersOnceItIsDue() {
        IntUnaryOperator checked = x -> {
            if (x < 0) {
                System.err.println("negative");
            }
            return 2 * x;
        };
        Oracle.assertSameAsJvm(checked);
        Oracle.assertBailsOut("it uses System.err", () -> Oracle.map(checked, NEGATIVE, NEGATIVE));
    }

    @Test
    void storesThatADeviceCannotMake() {
        Holder holder = new Holder();
        assertRefused(
                x -> Holder.total = x,
                "it assigns the static field `total`, which a device cannot reach",
                "Store the value in an array or an object that is an argument of the task.");
        assertRefused(
                x -> {
                    holder.held = x;
                    return x;
                },
                "it stores a reference in the field `held`, on the Java heap, in a parallel loop or a recursion",
                "Keep the reference in a variable, and store it afterwards.");
    }

    private static IntUnaryOperator logging(boolean isVerbose) {
        return x -> {
            if (isVerbose) {
                System.out.println(x);
            }
            return x;
        };
    }

    @Test
    void codeThatTheArgumentsSwitchOffIsNotRefused() {
        Oracle.assertSameAsJvm(logging(false));
        assertRefused(logging(true), "it uses System.out", "Print with Debug.printf.");
    }

    @Test
    void locks() {
        Holder holder = new Holder();
        assertRefused(
                x -> {
                    synchronized (holder) {
                        return x;
                    }
                },
                "it synchronizes, and a device has no locks",
                "Use @Reduce or an atomic operation.");
    }

    @Test
    void theHostsServices() {
        assertRefused(
                x -> {
                    System.out.println(x);
                    return x;
                },
                "it uses System.out",
                "Print with Debug.printf.");
        assertRefused(
                x -> (int) System.nanoTime(),
                "System.nanoTime is native, so it has no bytecode",
                "Call it on the host, and pass the result as an argument.");
        assertRefused(
                x -> (int) (Math.random() * x),
                "it draws from a random number generator that threads share",
                "Use dev.updraft.math.Philox, which gives each index its own numbers.");
    }

    @Test
    void computingWithStrings() {
        assertRefused(
                x -> ("n" + x).length(),
                "it computes with a string in a way that a kernel cannot",
                "A kernel can compare, index, search, trim and throw strings, and make one of a char[]. Do the rest on the host.");
    }
}
