package dev.updraft.device;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.Random;
import java.util.function.BinaryOperator;
import java.util.function.IntFunction;
import java.util.function.IntPredicate;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import uk.ac.manchester.tornado.api.KernelContext;

/** Subgroup operations agree with a model, in divergent code and in a partial last subgroup. */
final class SubgroupTest {
    private static final int WIDTH = 12;
    private static final int HEIGHT = 6;
    private static final int GROUP = WIDTH * HEIGHT;
    private static final int THREADS = 2 * GROUP;
    private static final int RESULTS = 24;

    private final int[] ints = new Random(1).ints(THREADS).toArray();

    /** What one thread sees: the values of its subgroup, and which of those threads take part. */
    private record Model<T>(int thread, IntPredicate active, IntFunction<T> values) {
        int lane() {
            return thread % GROUP % 32;
        }

        boolean takesPart(int lane) {
            return lane >= 0 && lane < 32 && thread % GROUP - lane() + lane < GROUP && active.test(threadOf(lane));
        }

        int threadOf(int lane) {
            return thread - lane() + lane;
        }

        int ballot(IntPredicate vote) {
            return IntStream.range(0, 32)
                    .filter(lane -> takesPart(lane) && vote.test(threadOf(lane)))
                    .map(lane -> 1 << lane)
                    .sum();
        }

        T from(int lane) {
            return values.apply(takesPart(lane) ? threadOf(lane) : thread);
        }

        T first() {
            return from(Integer.numberOfTrailingZeros(ballot(_ -> true)));
        }

        Optional<T> tree(int start, int width, BinaryOperator<T> op) {
            if (width == 1) {
                return takesPart(start) ? Optional.of(from(start)) : Optional.empty();
            }
            Optional<T> low = tree(start, width / 2, op);
            Optional<T> high = tree(start + width / 2, width / 2, op);
            return low.map(a -> high.map(b -> op.apply(a, b)).orElse(a)).or(() -> high);
        }

        T total(BinaryOperator<T> op) {
            return tree(0, 32, op).orElseThrow();
        }

        T prefix(T empty, BinaryOperator<T> op) {
            T below = empty;
            for (int width = 1; width < 32; width *= 2) {
                Optional<T> lower = (lane() & width) == 0 ? Optional.empty() : tree(lane() & -2 * width, width, op);
                below = lower.isPresent() ? op.apply(lower.get(), below) : below;
            }
            return below;
        }
    }

    private static int thread(KernelContext context) {
        return context.groupIdx * GROUP + context.localIdy * WIDTH + context.localIdx;
    }

    /** The threads of the first subgroup all pass, and a third of the others do not. */
    private static boolean passes(int thread, int value) {
        return thread < 32 || value % 3 != 0;
    }

    private static void onInts(KernelContext context, int[] in, int[] out) {
        int x = in[thread(context)];
        if (!passes(thread(context), x)) {
            return;
        }
        int at = thread(context) * RESULTS;
        out[at++] = context.subgroupSize() + 100 * context.subgroupIndex() + 1000 * context.subgroupLane();
        out[at++] = context.subgroupBallot(x < 0);
        out[at++] = context.subgroupCount(x < 0) + 100 * context.subgroupPrefixCount(x < 0);
        out[at++] = (context.subgroupIsFirst() ? 1 : 0) + (context.subgroupAny(x % 20 == 1) ? 2 : 0);
        out[at++] =
                (context.subgroupAll(x % 20 != 1) ? 1 : 0) + (context.subgroupAllEqual(x % 20 == 1 ? 1 : 0) ? 2 : 0);
        out[at++] = context.subgroupBroadcastFirst(x);
        out[at++] = context.subgroupBroadcast(x, 5);
        out[at++] = context.subgroupShuffle(x, x % 40);
        out[at++] = context.subgroupShuffleXor(x, 9);
        out[at++] = context.subgroupShuffleUp(x, 3);
        out[at++] = context.subgroupShuffleDown(x, 3);
        out[at++] = context.subgroupSum(x);
        out[at++] = context.subgroupProduct(x | 1);
        out[at++] = context.subgroupMin(x);
        out[at++] = context.subgroupMax(x);
        out[at++] = context.subgroupAnd(~(1 << x));
        out[at++] = context.subgroupOr(1 << x);
        out[at++] = context.subgroupXor(x);
        out[at++] = context.subgroupPrefixSum(x);
        out[at] = context.subgroupPrefixProduct(x | 1);
    }

    private <T> Model<T> model(int thread, IntFunction<T> values) {
        return new Model<>(thread, other -> passes(other, ints[other]), values);
    }

    @Test
    void everyOperationOnInts() {
        int[] out = new int[THREADS * RESULTS];
        GridTasks.run(2, WIDTH, HEIGHT, g -> g.task("t", SubgroupTest::onInts, new KernelContext(), ints, out), out);
        for (int thread = 0; thread < THREADS; thread++) {
            Model<Integer> m = model(thread, i -> ints[i]);
            Model<Integer> odd = model(thread, i -> ints[i] | 1);
            int negative = m.ballot(i -> ints[i] < 0);
            int rare = m.ballot(i -> ints[i] % 20 == 1);
            int present = m.ballot(_ -> true);
            int[] expected = !m.takesPart(m.lane())
                    ? new int[0]
                    : new int[] {
                        32 + thread % GROUP / 32 * 100 + 1000 * m.lane(),
                        negative,
                        Integer.bitCount(negative) + 100 * Integer.bitCount(negative & ~(-1 << m.lane())),
                        (Integer.numberOfTrailingZeros(present) == m.lane() ? 1 : 0) + (rare != 0 ? 2 : 0),
                        (rare == 0 ? 1 : 0) + (rare == 0 || rare == present ? 2 : 0),
                        m.first(),
                        m.from(5),
                        m.from(ints[thread] % 40),
                        m.from(m.lane() ^ 9),
                        m.from(m.lane() - 3),
                        m.from(m.lane() + 3),
                        m.total(Integer::sum),
                        odd.total((a, b) -> a * b),
                        m.total(Math::min),
                        m.total(Math::max),
                        model(thread, i -> ~(1 << ints[i])).total((a, b) -> a & b),
                        model(thread, i -> 1 << ints[i]).total((a, b) -> a | b),
                        m.total((a, b) -> a ^ b),
                        m.prefix(0, Integer::sum),
                        odd.prefix(1, (a, b) -> a * b)
                    };
            int[] actual = Arrays.copyOfRange(out, thread * RESULTS, (thread + 1) * RESULTS);
            assertArrayEquals(Arrays.copyOf(expected, RESULTS), actual, "thread " + thread);
        }
    }

    private static void onOtherTypes(KernelContext context, int[] in, double[] out) {
        int x = in[thread(context)];
        int at = thread(context) * RESULTS;
        if (passes(thread(context), x)) {
            out[at++] = context.simdSum(x / 7f);
            out[at++] = context.simdShuffleDown(x / 7f, 16);
            out[at++] = context.simdBroadcastFirst(x / 7f);
            out[at++] = context.subgroupPrefixSum(x / 7f);
            out[at++] = context.subgroupMin(x / 7f);
            out[at++] = context.subgroupProduct(x / 7.0);
            out[at++] = context.subgroupShuffleXor(x / 7.0, 1);
            out[at++] = (double) context.subgroupPrefixSum(x * 999L);
            out[at] = (double) context.subgroupMax(x * 999L);
        }
    }

    @Test
    void floatsAreCombinedInTheStatedOrder() {
        double[] out = new double[THREADS * RESULTS];
        GridTasks.run(
                2, WIDTH, HEIGHT, g -> g.task("t", SubgroupTest::onOtherTypes, new KernelContext(), ints, out), out);
        IntStream.range(0, THREADS).filter(i -> passes(i, ints[i])).forEach(thread -> {
            Model<Float> floats = model(thread, i -> ints[i] / 7f);
            Model<Double> doubles = model(thread, i -> ints[i] / 7.0);
            Model<Long> longs = model(thread, i -> ints[i] * 999L);
            List<Number> expected = List.of(
                    floats.total(Float::sum),
                    floats.from(floats.lane() + 16),
                    floats.first(),
                    floats.prefix(0f, Float::sum),
                    floats.total(Math::min),
                    doubles.total((a, b) -> a * b),
                    doubles.from(doubles.lane() ^ 1),
                    longs.prefix(0L, Long::sum),
                    longs.total(Math::max));
            for (int i = 0; i < expected.size(); i++) {
                assertEquals(
                        expected.get(i).doubleValue(), out[thread * RESULTS + i], "thread " + thread + ", result " + i);
            }
        });
    }

    private static int voters(KernelContext context, int x, int trip) {
        return ((x >> trip) & 1) == 0 ? context.subgroupBallot(true) : ~context.subgroupBallot(true);
    }

    private static void inLoops(KernelContext context, int[] in, int[] out) {
        int x = in[thread(context)];
        int at = thread(context) * RESULTS;
        for (int trip = 0; trip < (x >>> 29); trip++) {
            if (((x >> trip) & 0x100) == 0) {
                continue;
            }
            out[at + trip] = voters(context, x, trip);
            if (((x >> trip) & 0x30000) == 0) {
                break;
            }
        }
        int rest = x >>> 20;
        while (rest % 5 != 0) {
            rest /= 2;
        }
        out[at + 8] = context.subgroupSum(rest);
    }

    private boolean votes(int thread, int trip) {
        int x = ints[thread];
        boolean left = IntStream.range(0, trip).anyMatch(earlier -> ((x >> earlier) & 0x30100) == 0x100);
        return trip < (x >>> 29) && !left && ((x >> trip) & 0x100) != 0;
    }

    @Test
    void lanesMeetInTheSameIterationAndAfterALoop() {
        int[] out = new int[THREADS * RESULTS];
        GridTasks.run(2, WIDTH, HEIGHT, g -> g.task("t", SubgroupTest::inLoops, new KernelContext(), ints, out), out);
        IntFunction<Integer> rest = i -> IntStream.iterate(ints[i] >>> 20, n -> n / 2)
                .filter(n -> n % 5 == 0)
                .findFirst()
                .orElseThrow();
        IntStream.range(0, THREADS).forEach(thread -> {
            Model<Integer> all = new Model<>(thread, _ -> true, rest);
            IntStream.range(0, 8).forEach(trip -> {
                int side = (ints[thread] >> trip) & 1;
                int together = all.ballot(i -> votes(i, trip) && ((ints[i] >> trip) & 1) == side);
                assertEquals(
                        votes(thread, trip) ? together ^ -side : 0, out[thread * RESULTS + trip], "thread " + thread);
            });
            assertEquals(all.total(Integer::sum), out[thread * RESULTS + 8], "thread " + thread);
        });
    }

    private static void beforeABreak(KernelContext context, int[] in, int[] out) {
        int x = in[thread(context)];
        if (x > 0) {
            for (int trip = 0; trip < 8; trip++) {
                if (trip == (x & 3)) {
                    out[thread(context)] = context.subgroupBallot(true);
                    if (x > 0) {
                        break;
                    }
                }
            }
        }
    }

    @Test
    void aBreakThatTheCompilerFindsCertainLeavesTheVoteInItsIteration() {
        int[] out = new int[THREADS];
        GridTasks.run(
                2, WIDTH, HEIGHT, g -> g.task("t", SubgroupTest::beforeABreak, new KernelContext(), ints, out), out);
        IntStream.range(0, THREADS).filter(thread -> ints[thread] > 0).forEach(thread -> {
            Model<Integer> positive = new Model<>(thread, i -> ints[i] > 0, i -> ints[i]);
            assertEquals(positive.ballot(i -> ((ints[i] ^ ints[thread]) & 3) == 0), out[thread], "thread " + thread);
        });
    }

    private static void acrossTheGroup(KernelContext context, int[] in, int[] out) {
        int x = in[thread(context)];
        out[thread(context) * RESULTS] = context.groupPrefixSum(x);
        out[thread(context) * RESULTS + 1] = (int) context.groupMax((long) x);
    }

    @Test
    void aWorkGroupReducesAndScans() {
        int[] out = new int[THREADS * RESULTS];
        GridTasks.run(
                2, WIDTH, HEIGHT, g -> g.task("t", SubgroupTest::acrossTheGroup, new KernelContext(), ints, out), out);
        for (int thread = 0; thread < THREADS; thread++) {
            int first = thread / GROUP * GROUP;
            assertEquals(Arrays.stream(ints, first, thread).sum(), out[thread * RESULTS]);
            assertEquals(Arrays.stream(ints, first, first + GROUP).max().orElseThrow(), out[thread * RESULTS + 1]);
        }
    }

    @Test
    void aLaneThatThrowsDoesNotHangTheOthers() {
        int[] in = Arrays.copyOf(ints, THREADS - 1);
        int[] out = new int[THREADS * RESULTS];
        assertThrows(
                ArrayIndexOutOfBoundsException.class,
                () -> GridTasks.run(
                        2, WIDTH, HEIGHT, g -> g.task("t", SubgroupTest::inLoops, new KernelContext(), in, out), out));
    }
}
