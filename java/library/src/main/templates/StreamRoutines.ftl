<#import "common/types.ftl" as types>
<#assign numbers = [types.Int, types.Long, types.Double]>
<@java package="dev.updraft.kernel" name="StreamRoutines">
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.DoubleSummaryStatistics;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.OptionalDouble;
import java.util.OptionalInt;
import java.util.OptionalLong;
import java.util.Set;
import java.util.Spliterator;
import java.util.function.BiConsumer;
import java.util.function.BiFunction;
import java.util.function.BinaryOperator;
import java.util.function.DoubleBinaryOperator;
import java.util.function.DoublePredicate;
import java.util.function.Function;
import java.util.function.IntBinaryOperator;
import java.util.function.IntFunction;
import java.util.function.IntPredicate;
import java.util.function.LongBinaryOperator;
import java.util.function.LongPredicate;
import java.util.function.Predicate;
import java.util.function.Supplier;
import java.util.function.ToDoubleFunction;
import java.util.stream.Collector;
import java.util.stream.Collectors;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import java.util.stream.StreamSupport;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.annotations.Reduce;

/**
 * What kernels run in place of the terminal operations of streams whose own code would tie a loop to its order.
 *
 * <p>The compiler finds a replacement by its name and descriptor. The stream is the first parameter. A replacement that
 * calls the operation that it replaces gets the JDK's.
 */
final class StreamRoutines {
    /** How many totals each level of a tree leaves. The first has enough to occupy a device. */
    private static final int MANY = 1 << 18, SOME = 1 << 13, FEW = 1 << 5;

    /** A shorter stream of objects is not worth a tree. */
    private static final int LONG = 1 << 14;

    private StreamRoutines() {}

    /** Leaves a stream's loop. In a kernel that is a {@code break}. */
    private static final class Found extends RuntimeException {
        private static final long serialVersionUID = 1;
    }

    <#list numbers + [{"name": ""}] as t>
    <#assign T = t.name?has_content?then("", "<T> "), stream = t.name?has_content?then(t.name + "Stream", "Stream<T>"),
        predicate = t.name?has_content?then(t.name + "Predicate", "Predicate<? super T>")>
    static ${T}boolean anyMatch(${stream} stream, ${predicate} test) {
        Objects.requireNonNull(test);
        try {
            stream.forEach(x -> {
                if (test.test(x)) {
                    throw new Found();
                }
            });
            return false;
        } catch (Found found) {
            return true;
        }
    }

    static ${T}boolean noneMatch(${stream} stream, ${predicate} test) {
        return !anyMatch(stream, test);
    }

    static ${T}boolean allMatch(${stream} stream, ${predicate} test) {
        Objects.requireNonNull(test);
        return !anyMatch(stream, x -> !test.test(x));
    }

    </#list>
    <#list numbers as t>
    <#assign box = (t.name == "Int")?then("Integer", t.name), stream = t.name + "Stream", optional = "Optional" + t.name>
    static ${optional} findFirst(${stream} stream) {
        ${t.raw}[] first = {0};
        boolean isFound = anyMatch(stream, x -> {
            first[0] = x;
            return true;
        });
        return isFound ? ${optional}.of(first[0]) : ${optional}.empty();
    }

    static ${optional} findAny(${stream} stream) {
        return findFirst(stream);
    }

    <#list [["min", t.floating?then("POSITIVE_INFINITY", "MAX_VALUE")], ["max", t.floating?then("NEGATIVE_INFINITY", "MIN_VALUE")]] as extreme>
    static ${optional} ${extreme[0]}(${stream} stream) {
        long[] count = {0};
        ${t.raw}[] best = {${box}.${extreme[1]}};
        stream.forEach(x -> {
            count[0]++;
            best[0] = Math.${extreme[0]}(best[0], x);
        });
        return count[0] > 0 ? ${optional}.of(best[0]) : ${optional}.empty();
    }

    </#list>
    /** The JDK collects an unknown number of elements in a list of ever longer arrays. */
    static ${t.raw}[] toArray(${stream} stream) {
        return arrayOf(stream.spliterator());
    }

    private static ${t.raw}[] arrayOf(Spliterator.Of${t.name} elements) {
        if (elements.hasCharacteristics(Spliterator.SIZED)) {
            ${t.raw}[] all = new ${t.raw}[Math.toIntExact(elements.estimateSize())];
            int[] count = {0};
            elements.forEachRemaining((${t.raw} x) -> all[count[0]++] = x);
            return all;
        }
        ${t.raw}[] room = new ${t.raw}[roomFor(elements.estimateSize())];
        return truncated(room, fill(room, elements));
    }

    static ${t.raw}[] sortedArrayOf(Spliterator.Of${t.name} elements) {
        if (elements.hasCharacteristics(Spliterator.SIZED) || !runsOnce()) {
            ${t.raw}[] all = arrayOf(elements);
            Arrays.sort(all);
            return all;
        }
        // Only an array whose length the host knows is sorted by the whole device, so this is padded with what comes last.
        ${t.raw}[] room = new ${t.raw}[roomFor(elements.estimateSize())];
        Arrays.fill(room, ${box}.${t.floating?then("NaN", "MAX_VALUE")});
        int count = fill(room, elements);
        Arrays.sort(room);
        return truncated(room, count);
    }

    /** Returns the number of elements. */
    private static int fill(${t.raw}[] room, Spliterator.Of${t.name} elements) {
        int[] count = {0};
        elements.forEachRemaining((${t.raw} x) -> {
            requireRoom(count[0] < room.length);
            room[count[0]++] = x;
        });
        return Math.min(count[0], room.length);
    }

    private static ${t.raw}[] truncated(${t.raw}[] room, int length) {
        return Arrays.copyOf(room, length);
    }

    /** The operator of a parallel stream is associative, whatever else it is. So neighbours are combined in a tree. */
    static ${optional} reduce(${stream} stream, ${t.name}BinaryOperator operator) {
        if (!stream.isParallel() || !mayUseTree()) {
            return stream.reduce(operator);
        }
        Objects.requireNonNull(operator);
        return Arrays.stream(combined(combined(combined(toArray(stream), MANY, operator), SOME, operator), FEW, operator)).reduce(operator);
    }

    </#list>
    <#list numbers + [{"name": "", "raw": "T"}] as t>
    <#assign isNumber = t.name?has_content>
    /** Gives the totals of equal runs of the parts. */
    private static ${isNumber?then("", "<T> ")}${t.raw}[] combined(${t.raw}[] parts, int most, ${t.name}BinaryOperator${isNumber?then("", "<T>")} operator) {
        int count = Math.min(parts.length, most);
        ${t.raw}[] totals = ${isNumber?then("new ${t.raw}[count]", "cast(new Object[count])")};
        for (@Parallel int run = 0; run < count; run++) {
            int start = (int) ((long) run * parts.length / count);
            int end = (int) ((run + 1L) * parts.length / count);
            ${t.raw} total = parts[start];
            for (int at = start + 1; at < end; at++) {
                total = operator.apply${isNumber?then("As" + t.name, "")}(total, parts[at]);
            }
            totals[run] = total;
        }
        return totals;
    }

    </#list>
    /** The JDK's {@code min} and {@code max} come here too. */
    static <T> Optional<T> reduce(Stream<T> stream, BinaryOperator<T> operator) {
        if (!stream.isParallel() || !mayUseTree()) {
            return stream.reduce(operator);
        }
        Objects.requireNonNull(operator);
        Spliterator<T> elements = stream.spliterator();
        if (!isLong(elements)) {
            return StreamSupport.stream(elements, false).reduce(operator);
        }
        T[] parts = cast(objectsOf(elements));
        return Arrays.stream(combined(combined(combined(parts, MANY, operator), SOME, operator), FEW, operator)).reduce(operator);
    }

    private static boolean isLong(Spliterator<?> elements) {
        long most = elements.estimateSize();
        return isUniform(most) && most >= LONG && most <= Integer.MAX_VALUE;
    }

    /** The compiler tells whether the host can compute a number. */
    @SuppressWarnings("UnusedVariable")
    private static boolean isUniform(long number) {
        return true;
    }

    /** The compiler tells whether one thread runs the code at hand, and an array can hold the latest stream. */
    private static boolean mayUseTree() {
        return true;
    }

    /** The compiler tells whether one thread runs the code at hand. Otherwise there are threads enough already. */
    private static boolean runsOnce() {
        return true;
    }

    /** A filter leaves no more than its source has. A {@code flatMap} may, and an endless source says nothing. */
    private static int roomFor(long estimate) {
        return estimate > Integer.MAX_VALUE ? 1024 : (int) estimate;
    }

    private static void requireRoom(boolean hasRoom) {
        Bailout.unless(hasRoom, "it makes an array of a stream that has more elements than its source", "Pass an array for the result, and fill it.");
    }

    static <T> List<T> toList(Stream<T> stream) {
        return Collections.unmodifiableList(stream.collect(ArrayList<T>::new, List::add, List::addAll));
    }

    static <T> Object[] toArray(Stream<T> stream) {
        return objectsOf(stream.spliterator());
    }

    static <T, A> A[] toArray(Stream<T> stream, IntFunction<A[]> generator) {
        return arrayOf(stream.spliterator(), generator);
    }

    static <T> Object[] objectsOf(Spliterator<T> elements) {
        return arrayOf(elements, Object[]::new);
    }

    private static <T, A> A[] arrayOf(Spliterator<T> elements, IntFunction<A[]> generator) {
        int[] count = {0};
        if (elements.hasCharacteristics(Spliterator.SIZED)) {
            Object[] all = sized(generator, Math.toIntExact(elements.estimateSize()));
            elements.forEachRemaining(x -> all[count[0]++] = x);
            return cast(all);
        }
        Object[] room = new Object[roomFor(elements.estimateSize())];
        elements.forEachRemaining(x -> {
            requireRoom(count[0] < room.length);
            room[count[0]++] = x;
        });
        Object[] all = sized(generator, Math.min(count[0], room.length));
        System.arraycopy(room, 0, all, 0, all.length);
        return cast(all);
    }

    private static Object[] sized(IntFunction<? extends Object[]> generator, int length) {
        Object[] array = generator.apply(length);
        if (array.length != length) {
            throw new IllegalStateException("The generator of a stream's array gave one of another length");
        }
        return array;
    }

    @SuppressWarnings({"unchecked", "TypeParameterUnusedInFormals"})
    private static <T> T cast(Object value) {
        return (T) value;
    }

    /** Boxed doubles are combined as unboxed ones are. */
    static <T> T reduce(Stream<T> stream, T identity, BinaryOperator<T> operator) {
        if (!(identity instanceof Double start && stream.isParallel())) {
            return stream.reduce(identity, operator);
        }
        return cast(reduce(stream, start, StreamRoutines.<BiFunction<Double, T, Double>>cast(operator)));
    }

    static <T, U> U reduce(Stream<T> stream, U identity, BiFunction<U, ? super T, U> step, BinaryOperator<U> combiner) {
        if (!(identity instanceof Double start && stream.isParallel())) {
            return stream.reduce(identity, step, combiner);
        }
        Objects.requireNonNull(combiner);
        return cast(reduce(stream, start, StreamRoutines.<BiFunction<Double, T, Double>>cast(step)));
    }

    private static <T> double reduce(Stream<T> stream, double identity, BiFunction<Double, T, Double> step) {
        Objects.requireNonNull(step);
        @Reduce double[] total = {identity};
        stream.forEach(x -> {
            Double next = step.apply(total[0], x);
            Bailout.unless(next != null, "the operator of a parallel reduction gives null", "Give a number.");
            total[0] = next;
        });
        return total[0];
    }

    /** One of the JDK's collectors of doubles, and how a parallel stream gets the same result. */
    private record OfDoubles<T, A, R>(Collector<T, A, R> jdks, ToDoubleFunction<? super T> term, Function<DoubleStream, R> whole)
            implements Collector<T, A, R> {
    <#list [["Supplier<A>", "supplier"], ["BiConsumer<A, T>", "accumulator"], ["BinaryOperator<A>", "combiner"], ["Function<A, R>", "finisher"], ["Set<Characteristics>", "characteristics"]] as method>

        @Override
        public ${method[0]} ${method[1]}() {
            return jdks.${method[1]}();
        }
    </#list>
    }

    <#list [["summingDouble", "Double", "sum()"], ["averagingDouble", "Double", "average().orElse(0)"], ["summarizingDouble", "DoubleSummaryStatistics", "summaryStatistics()"]] as collector>
    static <T> Collector<T, ?, ${collector[1]}> ${collector[0]}(ToDoubleFunction<? super T> term) {
        return new OfDoubles<>(Collectors.<T>${collector[0]}(term), term, terms -> terms.${collector[2]});
    }

    </#list>
    static <T, A, R> R collect(Stream<T> stream, Collector<? super T, A, R> collector) {
        if (collector instanceof OfDoubles<? super T, A, R> doubles && stream.isParallel()) {
            return doubles.whole.apply(stream.mapToDouble(doubles.term));
        }
        return stream.collect(collector);
    }

    static double reduce(DoubleStream stream, double identity, DoubleBinaryOperator operator) {
        if (!stream.isParallel()) {
            return stream.reduce(identity, operator);
        }
        Objects.requireNonNull(operator);
        @Reduce double[] total = {identity};
        stream.forEach(x -> total[0] = operator.applyAsDouble(total[0], x));
        return total[0];
    }

    static double sum(DoubleStream stream) {
        return stream.isParallel() ? reduce(stream, 0, Double::sum) : stream.sum();
    }

    static OptionalDouble average(DoubleStream stream) {
        if (!stream.isParallel()) {
            return stream.average();
        }
        long[] count = {0};
        double sum = sum(stream.peek(x -> count[0]++));
        return count[0] > 0 ? OptionalDouble.of(sum / count[0]) : OptionalDouble.empty();
    }

    static DoubleSummaryStatistics summaryStatistics(DoubleStream stream) {
        if (!stream.isParallel()) {
            return stream.summaryStatistics();
        }
        long[] count = {0};
        double[] ends = {Double.POSITIVE_INFINITY, Double.NEGATIVE_INFINITY};
        double sum = sum(stream.peek(x -> {
            count[0]++;
            ends[0] = Math.min(ends[0], x);
            ends[1] = Math.max(ends[1], x);
        }));
        // The constructor refuses a sum that is NaN because infinities cancel, so the last of them is added afterwards.
        boolean cancels = Double.isNaN(sum) && !Double.isNaN(ends[0]);
        var statistics = new DoubleSummaryStatistics(count[0] - (cancels ? 1 : 0), ends[0], ends[1], cancels ? ends[0] : sum);
        if (cancels) {
            statistics.accept(ends[1]);
        }
        return statistics;
    }
}
</@java>
