package dev.updraft.device;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import dev.updraft.Updraft;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;
import uk.ac.manchester.tornado.api.TornadoExecutionPlan;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;

/** Each call of {@code Updraft.run} sees what the host has now, though calls share a plan. */
class OneLineEntryTest {
    private static final int[] TABLE = new int[2];

    private static void add(int[] to, int amount) {
        Updraft.run(() -> {
            for (@Parallel int i = 0; i < to.length; i++) {
                to[i] += amount;
            }
        });
    }

    @Test
    void aLambdasCapturesMayStayOrChange() {
        int[] first = new int[2];
        int[] second = new int[3];
        add(first, 1000);
        first[0] = 0;
        add(first, 1000);
        add(first, 1);
        add(second, 1);
        assertArrayEquals(new int[] {1001, 2001}, first);
        assertArrayEquals(new int[] {1, 1, 1}, second);
    }

    @Test
    void staticArraysAndCountersTravelToo() {
        var count = new AtomicInteger();
        for (int call = 1; call <= 2; call++) {
            TABLE[1] = 10 * call;
            Updraft.run(() -> {
                for (@Parallel int i = 0; i < TABLE.length; i++) {
                    TABLE[i]++;
                    count.incrementAndGet();
                }
            });
            assertEquals(10 * call + 1, TABLE[1]);
            assertEquals(2 * call, count.get());
        }
    }

    private static void divide(IntArray divisors, IntArray total) {
        Updraft.run(PlanKernels::divideInto, divisors, total);
    }

    @Test
    void aCallThatFailsLeavesNothingBehind() {
        IntArray total = new IntArray(2);
        assertThrows(NullPointerException.class, () -> divide(null, total));
        assertThrows(ArithmeticException.class, () -> divide(IntArray.fromElements(1, 0), total));
        // On the JVM device the call is a plain one, and its first trip has run.
        assertEquals(TornadoExecutionPlan.DEFAULT_DEVICE.equals(Updraft.jvmDevice()) ? 60 : 0, total.get(0));
        total.set(0, 0);
        divide(IntArray.fromElements(2, 3), total);
        assertArrayEquals(new int[] {30, 20}, total.toHeapArray());
    }
}
