package dev.updraft.device;

import static dev.updraft.device.Oracle.assertSameAsJvm;
import static dev.updraft.device.Oracle.assertSameExceptionClass;
import static dev.updraft.device.Oracle.assertThrowsLikeJvm;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.util.Arrays;
import java.util.Locale;
import java.util.Objects;
import java.util.function.IntUnaryOperator;
import org.junit.jupiter.api.Test;

/** Exceptions are thrown and caught in kernels as on the JVM. */
final class ThrowingTest {
    record Reading(int sensor, float level) {}

    static final class Overdrawn extends RuntimeException {
        private static final long serialVersionUID = 1;
        final int amount;

        Overdrawn(int amount) {
            super("short of " + amount);
            this.amount = amount;
        }
    }

    static final class Refused extends RuntimeException {
        private static final long serialVersionUID = 1;
        final Thread.State state;
        final String place;

        Refused(Thread.State state, String place, Throwable cause) {
            super("refused", cause);
            this.state = state;
            this.place = place;
        }
    }

    static final class Counter implements AutoCloseable {
        int closed;

        @Override
        public void close() {
            closed++;
        }
    }

    private static int withdraw(int amount) {
        if (amount % 7 == 3) {
            throw new Overdrawn(amount - 1);
        }
        return amount;
    }

    private static IntUnaryOperator failingWith(java.util.function.IntFunction<RuntimeException> exception) {
        return x -> {
            if (x > 0) {
                throw exception.apply(x);
            }
            return x;
        };
    }

    @Test
    void messagesMayBeConcatenated() {
        assertThrowsLikeJvm(
                failingWith(x -> new IllegalStateException(x + " of " + 3L * x + ' ' + x / 3f + (x > 2))), 5);
        assertThrowsLikeJvm(
                failingWith(x -> new IllegalStateException((x > 3 ? "high " : "low ") + new Reading(x, 1))), 5);
        assertThrowsLikeJvm(failingWith(IndexOutOfBoundsException::new), 5);
        assertThrowsLikeJvm(failingWith(x -> new IllegalStateException(new Overdrawn(x))), 5);
    }

    @Test
    @SuppressWarnings("UnnecessaryStringBuilder") // It is under test.
    void messagesMayBeBuiltOrFormatted() {
        assertThrowsLikeJvm(
                failingWith(x -> new ArithmeticException(
                        new StringBuilder("x=").append(x).append('!').toString())),
                5);
        assertThrowsLikeJvm(failingWith(x -> new ArithmeticException("%d%% of %s".formatted(x, x / 2.0))), 5);
    }

    @Test
    void anExceptionWhoseMessageCannotBeCompiledKeepsItsClass() {
        assertSameExceptionClass(
                x -> {
                    if (x > 0) {
                        throw new IllegalArgumentException(
                                "bad " + Arrays.toString(new int[] {x}).toUpperCase(Locale.ROOT));
                    }
                    return x;
                },
                1);
    }

    @Test
    void theUsersExceptionsKeepTheirClassFieldsAndStack() {
        Throwable[] thrown = assertSameExceptionClass(ThrowingTest::withdraw, 10);
        assertEquals("short of 9", thrown[1].getMessage());
        assertEquals(9, ((Overdrawn) thrown[1]).amount);
        assertEquals("withdraw", thrown[1].getStackTrace()[0].getMethodName());
        assertEquals(thrown[0].getStackTrace()[0].getLineNumber(), thrown[1].getStackTrace()[0].getLineNumber());
    }

    @Test
    void handlersSeeTheExceptionAndEarlierEffects() {
        assertSameAsJvm(x -> {
            Counter counter = new Counter();
            int[] log = new int[3];
            try (counter) {
                log[x % 4] = 1;
                log[0] += withdraw(x) / (x % 5);
            } catch (Overdrawn e) {
                log[1] = e.amount;
            } catch (ArithmeticException | IndexOutOfBoundsException e) {
                log[2] = e instanceof ArithmeticException ? 7 : 9;
            }
            return log[0] + 100 * log[1] + 10_000 * log[2] + counter.closed;
        });
    }

    @Test
    void aLoopGoesOnAfterAHandler() {
        assertSameAsJvm(x -> {
            int sum = 0;
            for (int k = 0; k < 9; k++) {
                try {
                    Object value = (x + k) % 4 == 0 ? null : (x + k) % 4 == 1 ? (Object) 2L : (Object) k;
                    sum = Math.addExact(sum, Objects.requireNonNull((Integer) value) << 28);
                } catch (ClassCastException e) {
                    sum++;
                } catch (RuntimeException e) {
                    sum /= 3;
                }
            }
            return sum;
        });
    }

    @Test
    void finallyPassesTheExceptionOn() {
        assertThrowsLikeJvm(
                x -> {
                    try (Counter counter = new Counter()) {
                        return (new int[3])[x] + counter.closed;
                    }
                },
                4);
    }

    @Test
    void theJvmsOwnChecksHaveItsMessages() {
        assertThrowsLikeJvm(x -> Math.floorMod(1, x), 0);
        assertThrowsLikeJvm(x -> Math.toIntExact((long) x << 31), 1);
        assertThrowsLikeJvm(x -> Objects.checkIndex(x, 3), -1);
        assertThrowsLikeJvm(x -> Objects.checkFromIndexSize(x, 2, 3), 2);
        assertThrowsLikeJvm(x -> Objects.checkFromToIndex(x, 2, 3), 3);
        assertThrowsLikeJvm(x -> Math.clamp(1L, x, 3), 4);
        assertThrowsLikeJvm(
                x -> {
                    Object[] numbers = new Number[1];
                    numbers[0] = x > 0 ? (Object) "one" : (Object) 1;
                    return numbers.length;
                },
                1);
        for (int start : new int[] {-1, 3}) {
            assertThrowsLikeJvm(
                    x -> {
                        int[] to = new int[4];
                        System.arraycopy(new int[8], 0, to, x, 2);
                        return to[0];
                    },
                    start);
        }
    }

    @Test
    void aFailedCastNamesBothClassesAndTheirModules() {
        assertThrowsLikeJvm(x -> (Integer) (x > 0 ? (Object) 1f : (Object) 1), 1);
        assertThrowsLikeJvm(x -> ((Reading) (x > 0 ? new int[1] : new Reading(1, 2))).sensor(), 1);
        assertThrowsLikeJvm(x -> Integer.class.cast(x > 0 ? (Object) 1f : (Object) 1), 1);
    }

    @Test
    void theHostFormatsNumbersAsTheConversionsSay() {
        assertThrowsLikeJvm(
                failingWith(x -> new ArithmeticException(String.format(
                        Locale.GERMANY, "%6.2f %04x %b %-4s| %2$d %<o", x / 3f, x * 9, x > 2, x > 2 ? "a" : "b"))),
                5);
        assertThrowsLikeJvm(failingWith(x -> new ArithmeticException("0x" + Long.toHexString(-x))), 5);
    }

    @Test
    void anExceptionKeepsItsCauseAndWhatItSuppressed() {
        Throwable wrapper = assertSameExceptionClass(
                x -> {
                    try {
                        return withdraw(x);
                    } catch (Overdrawn e) {
                        var refused = new Refused(x > 5 ? Thread.State.BLOCKED : Thread.State.NEW, "teller " + x, e);
                        refused.addSuppressed(new IllegalStateException("closed"));
                        throw refused;
                    }
                },
                10)[1];
        assertEquals(Thread.State.BLOCKED, ((Refused) wrapper).state);
        assertEquals("teller 10", ((Refused) wrapper).place);
        assertEquals(9, ((Overdrawn) wrapper.getCause()).amount);
        assertEquals("withdraw", wrapper.getCause().getStackTrace()[0].getMethodName());
        assertEquals("[java.lang.IllegalStateException: closed]", Arrays.toString(wrapper.getSuppressed()));
    }

    @Test
    void anExceptionOfTheHostsMayBeThrownAndCaught() {
        var stop = new IllegalStateException("stop");
        assertThrowsLikeJvm(failingWith(_ -> stop), 1);
        assertSameAsJvm(x -> {
            try {
                return failingWith(_ -> stop).applyAsInt(x % 2);
            } catch (IllegalStateException e) {
                return String.valueOf(e.getMessage()).length();
            }
        });
    }

    @Test
    void assertionsFollowTheJvmsSetting() {
        assumeTrue(ThrowingTest.class.desiredAssertionStatus());
        assertThrowsLikeJvm(
                x -> {
                    assert x < 3 : "x is " + x;
                    return x;
                },
                3);
    }
}
