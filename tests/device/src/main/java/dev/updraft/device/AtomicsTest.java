package dev.updraft.device;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;

import dev.updraft.Atomics;
import java.util.Arrays;
import java.util.Random;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;
import uk.ac.manchester.tornado.api.KernelContext;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.TornadoExecutionPlan;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.enums.DataTransferMode;
import uk.ac.manchester.tornado.api.exceptions.TornadoExecutionPlanException;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;

/** Atomic updates lose nothing, and each sees the one before it. */
final class AtomicsTest {
    private static final int N = 70_001;

    private final int[] in = new Random(3).ints(N).toArray();

    private static void execute(TaskGraph graph, Object... results) throws TornadoExecutionPlanException {
        try (var plan = new TornadoExecutionPlan(
                graph.transferToHost(DataTransferMode.EVERY_EXECUTION, results).snapshot())) {
            plan.execute();
        }
    }

    private static void keepMultiples(int[] in, IntArray count, int[] kept) {
        for (@Parallel int i = 0; i < in.length; i++) {
            if (in[i] % 3 == 0) {
                kept[Atomics.getAndAdd(count, 0, 1)] = in[i];
            }
        }
    }

    @Test
    void anAppendGivesEachElementItsOwnPlace() throws TornadoExecutionPlanException {
        IntArray count = IntArray.fromElements(5);
        int[] kept = new int[N];
        execute(new TaskGraph("g").task("t", AtomicsTest::keepMultiples, in, count, kept), count, kept);
        int[] expected = Arrays.stream(in).filter(x -> x % 3 == 0).sorted().toArray();
        assertEquals(5 + expected.length, count.get(0));
        assertArrayEquals(
                expected, Arrays.stream(kept, 5, count.get(0)).sorted().toArray());
    }

    private static void extremes(double[] terms, double[] most, double[] least, float[] high, float[] low) {
        for (@Parallel int i = 0; i < terms.length; i++) {
            Atomics.getAndMax(most, i / 2, terms[i]);
            Atomics.getAndMin(least, i / 2, terms[i]);
            Atomics.getAndMax(high, i / 2, (float) terms[i]);
            Atomics.getAndMin(low, i / 2, (float) terms[i]);
        }
    }

    @Test
    void extremesOfFloatsOrderSignsZerosAndNansAsJavaDoes() throws TornadoExecutionPlanException {
        double[] odd = {0.0, -0.0, 1.5, -1.5, -2, 3, Double.NEGATIVE_INFINITY, Double.NaN, Double.longBitsToDouble(-1)};
        int n = odd.length * odd.length * odd.length;
        double[] terms = new double[2 * n];
        double[][] doubles = new double[4][n];
        float[][] floats = new float[4][n];
        for (int i = 0; i < n; i++) {
            terms[2 * i] = odd[i / odd.length % odd.length];
            terms[2 * i + 1] = odd[i / odd.length / odd.length];
            for (int copy = 0; copy < 4; copy++) {
                doubles[copy][i] = odd[i % odd.length];
                floats[copy][i] = (float) odd[i % odd.length];
            }
        }
        extremes(terms, doubles[2], doubles[3], floats[2], floats[3]);
        TaskGraph graph = new TaskGraph("g");
        graph.task("t", AtomicsTest::extremes, terms, doubles[0], doubles[1], floats[0], floats[1]);
        execute(graph, doubles[0], doubles[1], floats[0], floats[1]);
        for (int side = 0; side < 2; side++) {
            assertArrayEquals(doubles[2 + side], doubles[side]);
            assertArrayEquals(floats[2 + side], floats[side]);
        }
    }

    private static void combine(int[] in, int[] ints, long[] longs, float[] floats, double[] doubles, long[] seen) {
        for (@Parallel int i = 0; i < seen.length; i++) {
            Atomics.getAndMin(ints, 0, in[i]);
            Atomics.getAndAnd(ints, 1, ~(1 << (in[i] & 15)));
            Atomics.getAndOr(longs, 0, 1L << (in[i] | 32));
            Atomics.getAndXor(longs, 1, in[i]);
            Atomics.getAndAdd(floats, 0, Float.MIN_VALUE);
            Atomics.getAndMax(doubles, 0, in[i]);
            if (Atomics.compareAndSet(floats, 1, 0, i + 1f)) {
                Atomics.getAndAdd(ints, 2, 1);
            }
            seen[i] = Atomics.getAndSet(longs, 2, i + 1L);
        }
    }

    @Test
    void everyOperationCombinesAllUpdates() throws TornadoExecutionPlanException {
        int n = 1000;
        int[] ints = {0, -1, 0};
        long[] longs = new long[3];
        float[] floats = new float[2];
        double[] doubles = new double[1];
        long[] seen = new long[n];
        execute(
                new TaskGraph("g").task("t", AtomicsTest::combine, in, ints, longs, floats, doubles, seen),
                ints,
                longs,
                floats,
                doubles,
                seen);
        assertArrayEquals(new int[] {Arrays.stream(in, 0, n).min().orElseThrow(), 0xFFFF0000, 1}, ints);
        assertEquals(-1L << 32, longs[0]);
        assertEquals(Arrays.stream(in, 0, n).reduce(0, (x, y) -> x ^ y), longs[1]);
        assertEquals(Float.intBitsToFloat(n), floats[0]);
        assertEquals(Arrays.stream(in, 0, n).max().orElseThrow(), doubles[0]);
        long[] chain = LongStream.concat(Arrays.stream(seen), LongStream.of(longs[2]))
                .sorted()
                .toArray();
        assertArrayEquals(LongStream.rangeClosed(0, n).toArray(), chain);
    }

    private static void takeTickets(KernelContext context, int[] out) {
        int[] next = context.allocateIntLocalArray(1);
        if (context.localIdx == 0) {
            next[0] = 64 * context.groupIdx;
        }
        context.localBarrier();
        out[context.globalIdx] = Atomics.getAndAdd(next, 0, 1);
    }

    @Test
    void aLocalCounterServesItsWorkGroup() {
        int[] out = new int[192];
        GridTasks.run(3, 64, 1, g -> g.task("t", AtomicsTest::takeTickets, new KernelContext(), out), out);
        assertArrayEquals(
                IntStream.range(0, 192).toArray(), Arrays.stream(out).sorted().toArray());
    }
}
