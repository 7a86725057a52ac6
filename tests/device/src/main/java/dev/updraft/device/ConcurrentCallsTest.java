package dev.updraft.device;

import static dev.updraft.device.PlanKernels.tabulate;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;

import dev.updraft.Atomics;
import dev.updraft.Updraft;
import java.lang.foreign.Arena;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.IntConsumer;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;

/** {@code Updraft.run} means a call, also when several threads share its data. */
class ConcurrentCallsTest {
    private static final int THREADS = 4;
    private static final int CALLS = 25;
    private static final int SIZE = 40_000;

    private static void repeatInThreads(IntConsumer call) throws Exception {
        try (ExecutorService threads = Executors.newFixedThreadPool(THREADS)) {
            List<Future<?>> outcomes = new ArrayList<>();
            for (int thread = 0; thread < THREADS; thread++) {
                int id = thread;
                outcomes.add(threads.submit(() -> IntStream.range(0, CALLS).forEach(_ -> call.accept(id))));
            }
            for (Future<?> outcome : outcomes) {
                outcome.get();
            }
        }
    }

    private static void quarter(int[] counts, int id) {
        for (@Parallel int i = id * SIZE / THREADS; i < (id + 1) * SIZE / THREADS; i++) {
            counts[i]++;
        }
    }

    private static void strided(byte[] counts, int id) {
        for (@Parallel int i = id; i < counts.length; i += THREADS) {
            counts[i]++;
        }
    }

    private static void scattered(IntArray counts, int[] owners, int id) {
        for (@Parallel int i = 0; i < owners.length; i++) {
            if (owners[i] == id) {
                counts.set(i, counts.get(i) + 1);
            }
        }
    }

    @Test
    void threadsKeepTheirOwnElements() throws Exception {
        int[] quarters = new int[SIZE];
        byte[] strides = new byte[SIZE];
        int[] owners = tabulate(SIZE, i -> Integer.bitCount(i * 7919) % THREADS);
        IntArray owned = new IntArray(SIZE);
        try (Arena arena = Arena.ofShared()) {
            IntArray borrowed = IntArray.wrap(arena.allocate(4L * SIZE, 16));
            repeatInThreads(id -> {
                Updraft.run(ConcurrentCallsTest::quarter, quarters, id);
                Updraft.run(ConcurrentCallsTest::strided, strides, id);
                Updraft.run(ConcurrentCallsTest::scattered, owned, owners, id);
                Updraft.run(ConcurrentCallsTest::scattered, borrowed, owners, id);
            });
            for (int[] counts :
                    List.of(quarters, tabulate(SIZE, i -> strides[i]), owned.toHeapArray(), borrowed.toHeapArray())) {
                assertArrayEquals(tabulate(SIZE, _ -> CALLS), counts);
            }
        }
    }

    private static final class Cell {
        int count;
    }

    private static void rowsAndCells(int[][] rows, Cell[] cells, int id) {
        for (@Parallel int k = 0; k < rows.length / THREADS; k++) {
            rows[k * THREADS + id][2]++;
            cells[k * THREADS + id].count++;
        }
    }

    @Test
    void threadsKeepTheirOwnRowsAndObjects() throws Exception {
        int[][] rows = new int[400][3];
        Cell[] cells = Stream.generate(Cell::new).limit(400).toArray(Cell[]::new);
        repeatInThreads(id -> Updraft.run(ConcurrentCallsTest::rowsAndCells, rows, cells, id));
        assertArrayEquals(tabulate(400, _ -> CALLS), tabulate(400, i -> rows[i][2]));
        assertArrayEquals(tabulate(400, _ -> CALLS), tabulate(400, i -> cells[i].count));
    }

    private static void tally(AtomicLong total, int[] bins) {
        for (@Parallel int i = 0; i < 100; i++) {
            total.addAndGet(2);
            Atomics.getAndAdd(bins, i % 10, 1);
        }
    }

    @Test
    void atomicAdditionsOfAllThreadsCount() throws Exception {
        AtomicLong total = new AtomicLong();
        int[] bins = new int[10];
        repeatInThreads(_ -> {
            Updraft.run(ConcurrentCallsTest::tally, total, bins);
            tally(total, bins);
        });
        assertEquals(400L * THREADS * CALLS, total.get());
        assertArrayEquals(tabulate(10, _ -> 20 * THREADS * CALLS), bins);
    }

    private static void append(AtomicInteger cursor, int[] log, int first) {
        for (@Parallel int i = 0; i < 50; i++) {
            log[cursor.getAndIncrement()] = first + i;
        }
    }

    @Test
    void noTicketIsGivenOutTwice() throws Exception {
        AtomicInteger cursor = new AtomicInteger();
        AtomicInteger next = new AtomicInteger();
        int[] log = new int[50 * THREADS * CALLS];
        repeatInThreads(_ -> Updraft.run(ConcurrentCallsTest::append, cursor, log, next.getAndAdd(50)));
        Arrays.sort(log);
        assertArrayEquals(tabulate(log.length, i -> i), log);
    }
}
