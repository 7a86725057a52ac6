package dev.updraft.device;

import static dev.updraft.device.Oracle.assertFillsLikeJvm;
import static dev.updraft.device.Oracle.assertSameAsJvm;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertSame;

import dev.updraft.Updraft;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.Random;
import java.util.function.BiConsumer;
import java.util.function.BinaryOperator;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import org.junit.jupiter.api.Test;

/** Pipelines compile to plain loops. */
final class StreamsTest {
    private static final int N = 50_000;
    private static final int[] X = new Random(1).ints(N, 0, 1000).toArray();
    private static final double[] HALVES =
            Arrays.stream(X).mapToDouble(x -> x / 2.0).toArray();

    record Order(int customer, long cents) {}

    private static IntStream numbers(boolean isParallel) {
        return isParallel ? Arrays.stream(X).parallel() : Arrays.stream(X);
    }

    private static void inBothModes(int length, BiConsumer<Boolean, long[]> task) {
        assertFillsLikeJvm(length, out -> task.accept(false, out));
        assertFillsLikeJvm(length, out -> task.accept(true, out));
    }

    @Test
    void integersAreReduced() {
        inBothModes(9, (isParallel, out) -> {
            out[0] = numbers(isParallel).map(x -> x * x).sum();
            out[1] = numbers(isParallel).filter(x -> x > 500).count();
            out[2] = numbers(isParallel).map(x -> x - 7).min().orElse(1);
            out[3] = numbers(isParallel).filter(x -> x < 0).max().orElse(-1);
            out[4] = numbers(isParallel).reduce(0, (a, b) -> a ^ b);
            out[5] = numbers(isParallel).summaryStatistics().getSum();
            out[6] = numbers(isParallel).isParallel() ? 1 : 0;
            out[7] = numbers(isParallel).reduce((a, b) -> X[a] >= X[b] ? a : b).orElseThrow();
            out[8] = numbers(isParallel).filter(x -> x < 0).reduce(Integer::sum).orElse(-1);
        });
    }

    @Test
    void rangesMayBeEmptyOrEndless() {
        for (int last : new int[] {-5, 0, 1000}) {
            assertFillsLikeJvm(4, out -> {
                out[0] = IntStream.rangeClosed(1, last).sum();
                out[1] = LongStream.rangeClosed(1, last)
                        .parallel()
                        .map(x -> x * x)
                        .sum();
                out[2] = LongStream.range(3, last).count();
                out[3] = IntStream.rangeClosed(last, Integer.MAX_VALUE)
                        .filter(x -> x % 77 == 76)
                        .findFirst()
                        .orElseThrow();
            });
        }
    }

    @Test
    void numbersAreSortedAndCut() {
        for (int count : new int[] {0, 700, 2 * N}) {
            assertFillsLikeJvm(3, out -> {
                out[0] = numbers(false)
                        .filter(x -> x > 9)
                        .sorted()
                        .skip(count)
                        .limit(5000)
                        .asLongStream()
                        .reduce(1, (a, b) -> 31 * a + b);
                out[1] = numbers(true).limit(count).skip(3).sum();
                out[2] = IntStream.range(-5, 1000).skip(count).findFirst().orElse(-9);
            });
        }
    }

    @Test
    void objectsAreSortedStably() {
        for (int count : new int[] {3, 5001}) {
            List<Order> orders = IntStream.range(0, count)
                    .mapToObj(i -> new Order(X[i] % 50, i))
                    .toList();
            Supplier<List<Order>> best = () -> orders.stream()
                    .sorted(Comparator.comparingInt(Order::customer).reversed())
                    .limit(4000)
                    .toList();
            assertEquals(best.get(), Updraft.call(best));
        }
        Integer[] boxes = Arrays.stream(X).limit(1000).boxed().toArray(Integer[]::new);
        Object[] expected = Arrays.stream(boxes).sorted().toArray();
        Oracle.assertBailsOut("no consistent order", () -> Arrays.sort(boxes, (a, b) -> a < b ? -1 : 1));
        Updraft.run(() -> Arrays.sort(boxes));
        assertArrayEquals(expected, boxes);
    }

    @Test
    void objectsAreReducedInTheirOrder() {
        List<Order> orders =
                IntStream.range(0, 2 * N).mapToObj(i -> new Order(X[i % N], i)).toList();
        Comparator<Order> byCustomer = Comparator.comparingInt(Order::customer);
        BinaryOperator<Order> sumForLast = (f, g) -> new Order(g.customer, f.cents + g.cents);
        List<Supplier<Optional<Order>>> tasks = List.of(
                () -> orders.parallelStream().max(byCustomer),
                () -> orders.parallelStream().filter(order -> order.cents > 99).min(byCustomer),
                () -> orders.parallelStream().filter(order -> order.cents < 0).max(byCustomer),
                () -> orders.parallelStream().reduce(sumForLast));
        for (Supplier<Optional<Order>> task : tasks) {
            Console console = Console.during(() -> assertEquals(task.get(), Updraft.call(task)));
            assertEquals("", console.err());
        }
    }

    @Test
    void aSequentialStreamComparesOnlyThePairsThatJavaDoes() {
        assertFillsLikeJvm(2, out -> {
            Comparator<Integer> counting = (a, b) -> {
                out[1] += a ^ b;
                return a - b;
            };
            out[0] = numbers(false).boxed().max(counting).get();
        });
    }

    @Test
    void whatNoArrayCanHoldIsReducedToo() {
        assertFillsLikeJvm(1, out -> {
            out[0] = numbers(true)
                    .mapToObj(x -> new int[] {x})
                    .max(Comparator.comparingInt(x -> x[0]))
                    .get()[0];
        });
        assertFillsLikeJvm(
                1,
                out -> out[0] = numbers(true)
                        .flatMap(x -> IntStream.of(x, -x))
                        .reduce(Math::min)
                        .getAsInt());
    }

    @Test
    void aGivenListIsSortedInPlace() {
        List<Order> orders = IntStream.range(0, 999)
                .mapToObj(i -> new Order(X[i] % 50, i))
                .collect(Collectors.toCollection(ArrayList::new));
        List<Order> expected =
                orders.stream().sorted(Comparator.comparingInt(Order::customer)).toList();
        Updraft.run(() -> orders.sort(Comparator.comparingInt(Order::customer)));
        IntStream.range(0, 999).forEach(i -> assertSame(expected.get(i), orders.get(i)));
    }

    @Test
    void searchesStopAtTheFirstMatch() {
        inBothModes(5, (isParallel, out) -> {
            out[0] = numbers(isParallel).anyMatch(x -> x == 999) ? 1 : 0;
            out[1] = numbers(isParallel).allMatch(x -> x < 999) ? 1 : 0;
            out[2] = numbers(isParallel).noneMatch(x -> x < 0) ? 1 : 0;
            out[3] = numbers(isParallel).filter(x -> x > 990).findFirst().orElseThrow();
            out[4] = IntStream.iterate(1, x -> 3 * x)
                    .filter(x -> x > 100)
                    .findFirst()
                    .orElseThrow();
        });
    }

    @Test
    void resultsAreCollectedInArrays() {
        inBothModes(2 * N, (isParallel, out) -> {
            long[] all = numbers(isParallel).mapToLong(x -> 3L * x).toArray();
            long[] some =
                    numbers(isParallel).filter(x -> x % 3 == 0).asLongStream().toArray();
            System.arraycopy(all, 0, out, 0, all.length);
            System.arraycopy(some, 0, out, N, some.length);
        });
    }

    @Test
    void aParallelSumOfDoublesIsReorderedTheSameWayEachTime() {
        assertFillsLikeJvm(4, out -> {
            out[0] = (long) (2 * Arrays.stream(HALVES).parallel().sum());
            out[1] = (long) (1000 * Arrays.stream(HALVES).parallel().average().orElseThrow());
            var statistics = Arrays.stream(HALVES)
                    .parallel()
                    .map(x -> 1 / (x - 1) - 1 / (x - 2))
                    .summaryStatistics();
            out[2] = statistics.getCount();
            out[3] = Double.doubleToLongBits(statistics.getSum());
        });
        double[] sums = new double[2];
        for (int run = 0; run < 2; run++) {
            int at = run;
            Updraft.run(() ->
                    sums[at] = Arrays.stream(HALVES).parallel().map(Math::sqrt).sum());
        }
        assertEquals(Arrays.stream(HALVES).map(Math::sqrt).sum(), sums[0], 1e-5);
        assertEquals(sums[0], sums[1]);
    }

    @Test
    void aSequentialSumOfDoublesKeepsItsBits() {
        assertFillsLikeJvm(
                1,
                out -> out[0] = Double.doubleToLongBits(
                        Arrays.stream(HALVES).map(Math::sqrt).sum()));
    }

    @Test
    void listsAreSources() {
        List<Order> orders = IntStream.range(0, 5000)
                .mapToObj(i -> new Order(i % 7, X[i]))
                .collect(Collectors.toCollection(ArrayList::new));
        for (List<Order> list : List.of(orders, List.copyOf(orders))) {
            assertFillsLikeJvm(2, out -> {
                out[0] = list.parallelStream()
                        .filter(order -> order.customer() == 2)
                        .mapToLong(Order::cents)
                        .sum();
                out[1] = list.stream().anyMatch(order -> order.cents() == 999) ? 1 : 0;
            });
        }
    }

    @Test
    void streamsNestAndTheParallelHelpersOfArraysWork() {
        assertSameAsJvm(x -> IntStream.range(0, x).parallel().map(k -> k * k).sum());
        assertFillsLikeJvm(N, out -> {
            Arrays.parallelSetAll(
                    out, i -> IntStream.range(0, 4).map(k -> X[(i + k) % N]).sum());
            Arrays.parallelPrefix(out, Long::sum);
        });
    }
}
