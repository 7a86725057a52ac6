package dev.updraft.kernel;

import static dev.updraft.kernel.StreamRoutines.cast;

import java.util.DoubleSummaryStatistics;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.Spliterator;
import java.util.function.BiConsumer;
import java.util.function.BinaryOperator;
import java.util.function.Function;
import java.util.function.IntFunction;
import java.util.function.Supplier;
import java.util.function.ToDoubleFunction;
import java.util.function.ToIntFunction;
import java.util.function.ToLongFunction;
import java.util.stream.Collector;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import java.util.stream.StreamSupport;
import org.jspecify.annotations.Nullable;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.annotations.Reduce;

/**
 * What kernels run in place of the methods of {@link Collectors}. Each gives the JDK's collector, together with a way
 * to get the same result from loops that can run in parallel.
 *
 * <p>The compiler finds a replacement by its name and descriptor. A replacement that calls the method that it replaces
 * gets the JDK's.
 */
final class CollectorRoutines {
    private CollectorRoutines() {}

    /** Collects the elements of all groups at once. */
    private interface ByGroup<T, R> {
        /** Gives the result of each group, by its number. Every group has an element, and a number below {@code room}. */
        IntFunction<R> collect(T[] elements, int[] group, int room);
    }

    /**
     * One of the JDK's collectors.
     *
     * @param whole gives its result for a whole stream, if there is a better way than the collector's own
     * @param byGroup gives its results for groups, if there is such a way
     * @param reorders whether the last of those may round differently, as only a parallel stream may
     */
    private record Known<T, A, R>(
            Collector<T, A, R> jdks,
            @Nullable Function<Stream<T>, R> whole,
            @Nullable ByGroup<T, R> byGroup,
            boolean reorders)
            implements Collector<T, A, R> {
        @Override
        public Supplier<A> supplier() {
            return jdks.supplier();
        }

        @Override
        public BiConsumer<A, T> accumulator() {
            return jdks.accumulator();
        }

        @Override
        public BinaryOperator<A> combiner() {
            return jdks.combiner();
        }

        @Override
        public Function<A, R> finisher() {
            return jdks.finisher();
        }

        @Override
        public Set<Characteristics> characteristics() {
            return jdks.characteristics();
        }
    }

    /** Gives what collects a whole stream as {@code collector} would, if that is one of ours. */
    static <T, R> @Nullable Function<Stream<T>, R> shortcutOf(Collector<? super T, ?, R> collector) {
        return collector instanceof Known<?, ?, ?> known ? cast(known.whole) : null;
    }

    private static <T, A, R> Collector<T, ?, R> ifParallel(
            Collector<T, A, R> jdks, Function<Stream<T>, R> whole, @Nullable ByGroup<T, R> byGroup) {
        return new Known<>(
                jdks, stream -> stream.isParallel() ? whole.apply(stream) : stream.collect(jdks), byGroup, true);
    }

    static <T> Collector<T, ?, Double> summingDouble(ToDoubleFunction<? super T> term) {
        return ifParallel(
                Collectors.<T>summingDouble(term),
                stream -> stream.mapToDouble(term).sum(),
                (elements, group, room) -> sums(term, elements, group, room));
    }

    static <T> Collector<T, ?, Double> averagingDouble(ToDoubleFunction<? super T> term) {
        return ifParallel(
                Collectors.<T>averagingDouble(term),
                stream -> stream.mapToDouble(term).average().orElse(0),
                (elements, group, room) -> averages(sums(term, elements, group, room), elements, group, room));
    }

    static <T> Collector<T, ?, DoubleSummaryStatistics> summarizingDouble(ToDoubleFunction<? super T> term) {
        return ifParallel(
                Collectors.<T>summarizingDouble(term),
                stream -> stream.mapToDouble(term).summaryStatistics(),
                null);
    }

    /** The JDK's {@code minBy} and {@code maxBy} come here too. */
    static <T> Collector<T, ?, Optional<T>> reducing(BinaryOperator<T> operator) {
        Collector<T, ?, Optional<T>> jdks = Collectors.reducing(operator);
        return ifParallel(
                jdks,
                stream -> StreamRoutines.mayUseArrays()
                        ? StreamRoutines.reduceInTree(stream, operator, totals -> totals.collect(jdks))
                        : stream.collect(jdks),
                null);
    }

    /** The JDK's {@code counting} comes here too. */
    static <T> Collector<T, ?, Long> summingLong(ToLongFunction<? super T> term) {
        return new Known<>(
                Collectors.<T>summingLong(term),
                null,
                (elements, group, room) -> totals(term, elements, group, room),
                false);
    }

    static <T> Collector<T, ?, Integer> summingInt(ToIntFunction<? super T> term) {
        ByGroup<T, Integer> byGroup = (elements, group, room) -> {
            IntFunction<Long> totals = totals(term::applyAsInt, elements, group, room);
            return number -> totals.apply(number).intValue();
        };
        return new Known<>(Collectors.<T>summingInt(term), null, byGroup, false);
    }

    static <T> Collector<T, ?, Double> averagingLong(ToLongFunction<? super T> term) {
        return new Known<>(Collectors.<T>averagingLong(term), null, averagesOf(term), false);
    }

    static <T> Collector<T, ?, Double> averagingInt(ToIntFunction<? super T> term) {
        return new Known<>(Collectors.<T>averagingInt(term), null, averagesOf(term::applyAsInt), false);
    }

    private static <T> ByGroup<T, Double> averagesOf(ToLongFunction<? super T> term) {
        return (elements, group, room) -> averages(totals(term, elements, group, room), elements, group, room);
    }

    private static <T> IntFunction<Long> totals(ToLongFunction<? super T> term, T[] elements, int[] group, int room) {
        long[] totals = new long[room];
        for (int i = 0; i < elements.length; i++) {
            totals[group[i]] += term.applyAsLong(elements[i]);
        }
        return number -> totals[number];
    }

    private static <T> IntFunction<Double> sums(ToDoubleFunction<? super T> term, T[] elements, int[] group, int room) {
        @Reduce double[] sums = new double[room];
        for (@Parallel int i = 0; i < elements.length; i++) {
            sums[group[i]] += term.applyAsDouble(elements[i]);
        }
        return number -> sums[number];
    }

    private static <T> IntFunction<Double> averages(
            IntFunction<? extends Number> sums, T[] elements, int[] group, int room) {
        IntFunction<Long> counts = totals(_ -> 1, elements, group, room);
        return number -> sums.apply(number).doubleValue() / counts.apply(number);
    }

    static <T> Collector<T, ?, Set<T>> toSet() {
        Collector<T, ?, Set<T>> jdks = Collectors.toSet();
        return new Known<>(
                jdks,
                stream -> StreamRoutines.mayUseArrays()
                        ? StreamRoutines.firstOfEach(stream).sequential().collect(jdks)
                        : stream.collect(jdks),
                null,
                false);
    }

    /** The JDK's other forms come here too. */
    static <T, K, D, A, M extends Map<K, D>> Collector<T, ?, M> groupingBy(
            Function<? super T, ? extends K> classifier, Supplier<M> maps, Collector<? super T, A, D> downstream) {
        Collector<T, ?, M> jdks = Collectors.groupingBy(classifier, maps, downstream);
        if (!(downstream instanceof Known<? super T, A, D> known) || known.byGroup == null) {
            return jdks;
        }
        ByGroup<T, D> byGroup = cast(known.byGroup);
        Function<Stream<T>, M> whole = stream -> {
            if ((known.reorders && !stream.isParallel()) || !StreamRoutines.mayUseArrays()) {
                return stream.collect(jdks);
            }
            Spliterator<T> elements = stream.spliterator();
            return StreamRoutines.isUniformInt(elements.estimateSize())
                    ? grouped(elements, classifier, maps.get(), byGroup)
                    : StreamSupport.stream(elements, false).collect(jdks);
        };
        return new Known<>(jdks, whole, null, false);
    }

    private static <T, K, D, M extends Map<K, D>> M grouped(
            Spliterator<T> source, Function<? super T, ? extends K> classifier, M map, ByGroup<T, D> byGroup) {
        int room = Math.toIntExact(source.estimateSize());
        T[] elements = cast(StreamRoutines.objectsOf(source));
        K[] keys = cast(new Object[elements.length]);
        // The stream may be sequential, so the loops that call its functions are left to the optimiser's proofs.
        for (int i = 0; i < elements.length; i++) {
            keys[i] = Objects.requireNonNull(classifier.apply(elements[i]), "element cannot be mapped to a null key");
        }
        int[] first = EqualKeys.firsts(keys, room);
        IntFunction<D> results = byGroup.collect(elements, first, room);
        int[] groups =
                IntStream.range(0, first.length).filter(i -> first[i] == i).toArray();
        // The last element is added too, since a hash table grows, and so changes its order, at the call after it
        // fills.
        for (int next = 0; next < groups.length + Math.min(groups.length, 1); next++) {
            int group = next < groups.length ? groups[next] : first[first.length - 1];
            boolean isRepeated = next == groups.length && group == first.length - 1;
            if (!isRepeated) {
                map.computeIfAbsent(keys[group], _ -> results.apply(group));
            }
        }
        Bailout.unless(
                map.size() == groups.length,
                "it groups into a map that tells keys apart otherwise than by equals",
                "Make the classifier give equal keys for each group.");
        return map;
    }
}
