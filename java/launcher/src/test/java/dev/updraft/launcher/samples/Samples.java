package dev.updraft.launcher.samples;

import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertTrue;

import org.junit.BeforeClass;
import org.junit.FixMethodOrder;
import org.junit.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;
import org.junit.runner.RunWith;
import org.junit.runners.JUnit4;
import org.junit.runners.MethodSorters;

/** Input for the test runner's tests. Some fail on purpose, so the build does not run them itself. */
public final class Samples {
    private Samples() {}

    static final class TornadoVMSPIRVNotSupported extends RuntimeException {}

    @RunWith(JUnit4.class)
    @FixMethodOrder(MethodSorters.NAME_ASCENDING)
    public static class Four {
        @Test
        public void fails() {
            assertEquals(1, "ab".length());
        }

        @Test
        public void passes() {
            assertEquals(2, "ab".length());
        }

        @Test
        public void skips() {
            throw new TornadoVMSPIRVNotSupported();
        }
    }

    public static class BrokenSetUp extends Four {
        @BeforeClass
        public static void setUp() {
            assertTrue("no fixture", "".contains("fixture"));
        }
    }

    public static class Five {
        @ParameterizedTest
        @ValueSource(ints = {1, 2})
        void positive(int value) {
            assertTrue(value > 0);
        }

        @ParameterizedTest
        @ValueSource(ints = 1)
        void negative(int value) {
            assertTrue(value < 0);
        }
    }
}
