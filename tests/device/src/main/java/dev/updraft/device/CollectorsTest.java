package dev.updraft.device;

import static java.util.stream.Collectors.averagingDouble;
import static java.util.stream.Collectors.counting;
import static java.util.stream.Collectors.groupingBy;
import static java.util.stream.Collectors.summingDouble;
import static java.util.stream.Collectors.summingInt;
import static java.util.stream.Collectors.teeing;
import static java.util.stream.Collectors.toSet;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;

import dev.updraft.Updraft;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.SplittableRandom;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

/** Long streams are grouped and collected in parallel. Their sums are exact here, so that any order gives the same. */
final class CollectorsTest {
    private final int[] numbers = new Random(1).ints(20_000, -900, 900).toArray();

    /** "Aa" and "BB" have one hash code. */
    private final List<Sale> sales = Arrays.stream(numbers)
            .mapToObj(n -> new Sale(List.of("Aa", "BB", "C").get(Math.floorMod(n, 3)), n, n / 8.0))
            .toList();

    private record Sale(String shop, int count, double price) {}

    private record Point(double x, double y) {}

    /** What it holds depends on the order of its elements. */
    private static final class Run {
        double first = Double.NaN;
        double last;
        long count;

        void add(double x) {
            first = count++ == 0 ? x : first;
            last = x;
        }

        void join(Run later) {
            first = count == 0 ? later.first : first;
            last = later.count == 0 ? last : later.last;
            count += later.count;
        }
    }

    private static void assertSameText(Supplier<?> task) {
        assertEquals(task.get().toString(), Updraft.call(task).toString());
    }

    @Test
    void groupsKeepTheJdksOrder() {
        assertSameText(() -> Arrays.stream(numbers).boxed().collect(groupingBy(n -> n * 37 % 385, counting())));
    }

    @Test
    void groupsOfStrings() {
        Supplier<?> task = () -> sales.parallelStream()
                .filter(it -> it.count > 0)
                .collect(groupingBy(Sale::shop, averagingDouble(Sale::price)));
        assertEquals(task.get(), Updraft.call(task));
    }

    @Test
    void distinctKeepsTheFirstOfEach() {
        Supplier<int[]> task = () -> Arrays.stream(numbers).distinct().toArray();
        assertArrayEquals(task.get(), Updraft.call(task));
    }

    @Test
    void aSequentialDistinctStopsEarly() {
        assertSameText(() -> IntStream.range(0, 2 * numbers.length)
                .map(i -> numbers[i] / 100)
                .distinct()
                .limit(5)
                .sum());
    }

    @Test
    void aSetOfAParallelStream() {
        Supplier<?> task = () -> sales.parallelStream().map(it -> it.count / 7).collect(toSet());
        assertEquals(task.get(), Updraft.call(task));
    }

    @Test
    void containersAreCombinedInOrder() {
        assertSameText(() -> {
            Run all = Arrays.stream(numbers).parallel().collect(Run::new, Run::add, Run::join);
            return new Point(all.first, all.last + all.count);
        });
        assertSameText(() -> sales.parallelStream()
                .collect(teeing(
                        summingDouble(Sale::price), summingInt(Sale::count), (sum, count) -> new Point(sum, count))));
    }

    @Test
    void recordsAreReducedFromAnIdentity() {
        assertSameText(() -> sales.parallelStream()
                .map(it -> new Point(it.price, it.count))
                .reduce(new Point(0, -1000), (a, b) -> new Point(a.x + b.x, Math.max(a.y, b.y))));
    }

    @Test
    void anyAssociativeOperatorTakesAnIdentity() {
        assertSameText(() -> IntStream.rangeClosed(1, numbers.length)
                .parallel()
                .asLongStream()
                .reduce(1, (a, b) -> a * b % 1_000_003));
    }

    @Test
    void streamsInsideStreamsMakeAMatrix() {
        Supplier<int[][]> task = () -> IntStream.range(0, 40)
                .parallel()
                .mapToObj(i -> IntStream.range(0, 20)
                        .map(j -> IntStream.range(0, 9)
                                .map(k -> numbers[i + k] * numbers[j * k])
                                .sum())
                        .toArray())
                .toArray(int[][]::new);
        assertArrayEquals(task.get(), Updraft.call(task));
    }

    @Test
    void aFlatMapMakesALongerArray() {
        Supplier<int[]> task = () -> IntStream.range(0, 50)
                .flatMap(i -> Arrays.stream(numbers, i, 9 * i))
                .toArray();
        assertArrayEquals(task.get(), Updraft.call(task));
    }

    @Test
    void countingDoesNotSort() {
        assertSameText(() -> IntStream.range(0, 50)
                .map(i -> 1 / (i - numbers[0] % 1))
                .sorted()
                .count());
    }

    @Test
    void aLongSortFollowsAStepWithALoop() {
        assertSameText(() -> IntStream.range(0, numbers.length)
                .parallel()
                .map(i -> new SplittableRandom(i).nextInt(numbers.length))
                .sorted()
                .toArray()[5000]);
    }

    @Test
    void aCatchInAPipelineDoesNotSeeASearchEnd() {
        assertSameText(() -> Arrays.stream(numbers)
                .mapMulti((n, next) -> {
                    try {
                        next.accept(1000 / n);
                    } catch (RuntimeException e) {
                        next.accept(0);
                    }
                })
                .anyMatch(quotient -> quotient == 500));
    }
}
