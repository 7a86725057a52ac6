package dev.updraft.device;

import static dev.updraft.device.Oracle.assertBailsOut;
import static dev.updraft.device.Oracle.assertFillsLikeJvm;
import static dev.updraft.device.Oracle.assertSameAsJvm;
import static dev.updraft.device.Oracle.assertThrowsLikeJvm;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import dev.updraft.Atomics;
import dev.updraft.Updraft;
import java.util.List;
import java.util.Random;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicIntegerArray;
import java.util.concurrent.atomic.AtomicLongArray;
import java.util.concurrent.atomic.DoubleAdder;
import java.util.concurrent.atomic.LongAdder;
import java.util.function.IntUnaryOperator;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.Test;
import uk.ac.manchester.tornado.api.annotations.Parallel;

/** The JDK's atomic classes, volatile fields and static initialisers keep their meaning. */
final class HostStateTest {
    private static final AtomicInteger INITIALISED = new AtomicInteger();

    static final class Job {
        volatile boolean isStopped;
        volatile int gain = 3;
        volatile @Nullable String answer;
    }

    static final class Counted {
        static final int LEVEL = 10 * INITIALISED.incrementAndGet();
    }

    static final class Broken {
        static final int LEVEL = Integer.parseInt("none");
    }

    static final class Table {
        static final int[] SQUARES = IntStream.range(0, 9).map(x -> x * x).toArray();
    }

    @Test
    void aSharedGeneratorGivesItsNumbersInOrder() {
        assertFillsLikeJvm(1, out -> out[0] = new Random(1).nextLong());
        var random = new Random(1);
        int[] drawn = new int[50_000];
        Updraft.run(() -> {
            for (@Parallel int i = 0; i < drawn.length; i++) {
                drawn[i] = random.nextInt();
            }
        });
        var twin = new Random(1);
        assertArrayEquals(twin.ints(drawn.length).toArray(), drawn);
        assertEquals(twin.nextLong(), random.nextLong());
    }

    @Test
    void atomicArraysAndAddersCount() {
        var bins = new AtomicIntegerArray(7);
        var peaks = new AtomicLongArray(1);
        var count = new LongAdder();
        var total = new DoubleAdder();
        var claimed = new AtomicBoolean();
        int[] winners = new int[2];
        total.add(0.25);
        Updraft.run(() -> {
            for (@Parallel int i = 0; i < 7000; i++) {
                bins.incrementAndGet(i % 7);
                peaks.accumulateAndGet(0, i, Math::max);
                count.add(i);
                total.add(0.5);
                if (claimed.compareAndSet(false, true)) {
                    Atomics.getAndAdd(winners, 0, 1);
                }
            }
            winners[1] = Atomics.get(winners, 0) + bins.get(3);
        });
        assertEquals(1000, bins.get(6));
        assertEquals(6999, peaks.get(0));
        assertEquals(6999 * 3500, count.sum());
        assertEquals(3500.25, total.sum());
        assertArrayEquals(new int[] {1, 1001}, winners);
        assertThrowsLikeJvm(bins::get, 7);
    }

    @Test
    void aLoopThatWatchesTheHostIsLeftToTheJvm() {
        var job = new Job();
        var flag = new AtomicBoolean();
        var flags = new AtomicIntegerArray(1);
        var latch = new CountDownLatch(1);
        int[] trips = new int[1];
        List<Supplier<Boolean>> signals = List.of(
                () -> job.isStopped,
                () -> job.answer != null,
                flag::get,
                () -> flags.get(0) > 0,
                () -> latch.getCount() == 0);
        for (Supplier<Boolean> signal : signals) {
            assertBailsOut("a loop watches", () -> {
                while (trips[0] < 100 && !signal.get()) {
                    trips[0]++;
                }
            });
        }
    }

    @Test
    void aVolatileNumberMayBeComputedWith() {
        var job = new Job();
        assertSameAsJvm(x -> x * job.gain);
    }

    @Test
    void anInitialiserWithEffectsWaitsUntilItIsNeeded() {
        Oracle.assumeCompiled();
        IntUnaryOperator level = x -> x < 0 ? Counted.LEVEL : 5;
        assertArrayEquals(new int[] {5}, Oracle.onDevice(level, 1));
        assertEquals(0, INITIALISED.get());
        assertBailsOut(
                "the static initialiser of HostStateTest$Counted",
                () -> INITIALISED.set(level.applyAsInt(INITIALISED.get() - 1)));
        assertEquals(10, Counted.LEVEL);
        assertArrayEquals(new int[] {10}, Oracle.onDevice(level, -1));
    }

    @Test
    void anInitialiserThatKeepsToItselfRunsBeforehand() {
        assertArrayEquals(new int[] {16, 0}, Oracle.onDevice(x -> x < 9 ? Table.SQUARES[x] : 0, 4, 20));
    }

    @Test
    void anInitialiserFailsOnlyTheCodeThatNeedsIt() {
        IntUnaryOperator level = x -> x < 0 ? Broken.LEVEL : 5;
        assertArrayEquals(new int[] {5}, Oracle.onDevice(level, 1));
        assertThrows(LinkageError.class, () -> Oracle.onDevice(level, -1));
    }
}
