<#import "common/types.ftl" as types>
<#assign numbers = [types.Int, types.Long, types.Double]>
<@java package="dev.updraft.kernel" name="StreamRoutines">
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.Collections;
import java.util.DoubleSummaryStatistics;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.OptionalDouble;
import java.util.OptionalInt;
import java.util.OptionalLong;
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
import java.util.function.ObjDoubleConsumer;
import java.util.function.ObjIntConsumer;
import java.util.function.ObjLongConsumer;
import java.util.function.Predicate;
import java.util.function.Supplier;
import java.util.stream.BaseStream;
import java.util.stream.Collector;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import java.util.stream.StreamSupport;
import org.jspecify.annotations.NullUnmarked;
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

    /** How many elements each element of a source gets room to turn into, and the most that they get together. */
    private static final int GROWTH = 1 << 12, GROWN = 1 << 24;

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
        if (elements.hasCharacteristics(Spliterator.SIZED) || !runsOnce() || mayGrow()) {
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

    <#if !t.floating>
    static ${t.raw} reduce(${stream} stream, ${t.raw} identity, ${t.name}BinaryOperator operator) {
        if (!stream.isParallel() || isOne${t.name}Operation(Objects.requireNonNull(operator)) || !mayUseArrays()) {
            return stream.reduce(identity, operator);
        }
        ${optional} total = stream.reduce(operator);
        return total.isPresent() ? operator.applyAs${t.name}(identity, total.getAs${t.name}()) : identity;
    }

    /** The compiler tells whether an operator is a sum, a minimum or the like, which needs no tree. */
    @SuppressWarnings("UnusedVariable")
    private static boolean isOne${t.name}Operation(${t.name}BinaryOperator operator) {
        return false;
    }

    </#if>
    /** The operator of a parallel stream is associative, whatever else it is. So neighbours are combined in a tree. */
    static ${optional} reduce(${stream} stream, ${t.name}BinaryOperator operator) {
        if (!stream.isParallel() || !mayUseArrays()) {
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
        if (!stream.isParallel() || !mayUseArrays()) {
            return stream.reduce(operator);
        }
        return reduceInTree(stream, operator, totals -> totals.reduce(operator));
    }

    /** Gives {@code finish} a sequential stream with the same total. If that is worth a tree, it has only a few elements. */
    static <T, R> R reduceInTree(Stream<T> stream, BinaryOperator<T> operator, Function<Stream<T>, R> finish) {
        Objects.requireNonNull(operator);
        Spliterator<T> elements = stream.spliterator();
        if (!isLong(elements)) {
            return finish.apply(StreamSupport.stream(elements, false));
        }
        T[] parts = cast(objectsOf(elements));
        return finish.apply(Arrays.stream(combined(combined(combined(parts, MANY, operator), SOME, operator), FEW, operator)));
    }

    /** The compiler tells whether the host can compute a number, and whether at present an {@code int} holds it. */
    @SuppressWarnings("UnusedVariable")
    static boolean isUniformInt(long number) {
        return true;
    }

    private static boolean isLong(Spliterator<?> elements) {
        long most = elements.estimateSize();
        return isUniformInt(most) && most >= LONG && most <= Integer.MAX_VALUE;
    }

    /** The compiler tells whether one thread runs the code at hand, and an array can hold the latest stream. */
    static boolean mayUseArrays() {
        return true;
    }

    /** The compiler tells whether one thread runs the code at hand. Otherwise there are threads enough already. */
    private static boolean runsOnce() {
        return true;
    }

    /** The compiler tells whether the latest stream has a step such as {@code flatMap}. */
    private static boolean mayGrow() {
        return true;
    }

    /** A filter leaves no more than its source has. A {@code flatMap} may, and an endless source says nothing. */
    private static int roomFor(long estimate) {
        if (estimate > Integer.MAX_VALUE || (mayGrow() && !runsOnce())) {
            return 1024;
        }
        return (int) (mayGrow() ? Math.max(estimate, Math.min(estimate * GROWTH, GROWN)) : estimate);
    }

    private static void requireRoom(boolean hasRoom) {
        Bailout.unless(hasRoom, "it makes an array of a stream that has far more elements than its source", "Pass an array for the result, and fill it.");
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
    @NullUnmarked
    static <T> T cast(Object value) {
        return (T) value;
    }

    /** Boxed numbers are combined as unboxed ones are, and other objects in a tree. */
    static <T> T reduce(Stream<T> stream, T identity, BinaryOperator<T> operator) {
        if (!(identity instanceof Number) && stream.isParallel() && mayUseArrays()) {
            return reduceInTree(stream, operator, totals -> totals.reduce(identity, operator));
        } else if (!(identity instanceof Double start && stream.isParallel())) {
            return stream.reduce(identity, operator);
        } else {
            return cast(reduce(stream, start, StreamRoutines.<BiFunction<Double, T, Double>>cast(operator)));
        }
    }

    static <T, U> U reduce(Stream<T> stream, U identity, BiFunction<U, ? super T, U> step, BinaryOperator<U> combiner) {
        if (identity instanceof Record && stream.isParallel()) {
            Objects.requireNonNull(step);
            return stream.map(x -> step.apply(identity, x)).reduce(identity, combiner);
        }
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

    static <T, A, R> R collect(Stream<T> stream, Collector<? super T, A, R> collector) {
        Function<Stream<T>, R> shortcut = CollectorRoutines.shortcutOf(collector);
        if (shortcut != null) {
            return shortcut.apply(stream);
        } else if (!isForTree(stream, collector.supplier())) {
            return stream.collect(collector);
        }
        A all = collected(stream, collector.supplier(), collector.accumulator(), collector.combiner());
        return collector.characteristics().contains(Collector.Characteristics.IDENTITY_FINISH) ? cast(all) : collector.finisher().apply(all);
    }

    static <T, R> R collect(Stream<T> stream, Supplier<R> supplier, BiConsumer<R, ? super T> accumulator, BiConsumer<R, R> combiner) {
        if (!isForTree(stream, supplier)) {
            return stream.collect(supplier, accumulator, combiner);
        }
        return collected(stream, supplier, accumulator, intoFirst(combiner));
    }

    <#list numbers as t>
    static <R> R collect(${t.name}Stream stream, Supplier<R> supplier, Obj${t.name}Consumer<R> accumulator, BiConsumer<R, R> combiner) {
        if ( !isForTree(stream, supplier)) {
            return stream.collect(supplier, accumulator, combiner);
        }
        return collected(stream.boxed(), supplier, accumulator::accept, intoFirst(combiner));
    }

    </#list>
    private static <R> BinaryOperator<R> intoFirst(BiConsumer<R, R> combiner) {
        Objects.requireNonNull(combiner);
        return (first, second) -> {
            combiner.accept(first, second);
            return first;
        };
    }

    /** Containers of integers need no tree, since the optimiser may add to those in any order. Collections fit none. */
    private static boolean isForTree(BaseStream<?, ?> stream, Supplier<?> supplier) {
        if (!stream.isParallel()) {
            return false;
        }
        Object container = supplier.get();
        return !(container instanceof Collection || container instanceof Map) && Containers.holdsFloats(container, supplier.get()) && mayUseArrays();
    }

    /** Fills a container for each run of the elements, and combines neighbours in a tree. */
    private static <T, A> A collected(Stream<T> stream, Supplier<A> supplier, BiConsumer<A, ? super T> accumulator, BinaryOperator<A> combiner) {
        Spliterator<T> source = stream.spliterator();
        if (!isLong(source)) {
            A all = supplier.get();
            source.forEachRemaining(x -> accumulator.accept(all, x));
            return all;
        }
        T[] elements = cast(objectsOf(source));
        Containers<A> runs = Containers.of(supplier, MANY, elements.length, (container, at) -> {
            accumulator.accept(container, elements[at]);
            return container;
        });
        return runs.combined(SOME, combiner).combined(FEW, combiner).combined(1, combiner).get(0);
    }

    <#list numbers + [{"name": ""}] as t>
    <#assign stream = t.name?has_content?then(t.name + "Stream", "Stream<T>")>
    /** A sequential stream may stop early, and its steps must then not have run for the later elements. */
    static ${t.name?has_content?then("", "<T> ")}${stream} distinct(${stream} stream) {
        if (!(stream.isParallel() || StreamSources.isOurs(stream)) || !mayUseArrays()) {
            return stream.distinct();
        }
        return <#if t.name?has_content>firstOfEach(stream.boxed()).mapTo${t.name}(x -> x)<#else>firstOfEach(stream)</#if>;
    }

    </#list>
    /** Gives the distinct elements, once the whole stream has run. */
    static <T> Stream<T> firstOfEach(Stream<T> stream) {
        Spliterator<T> source = stream.spliterator();
        return StreamSources.ofArray(stream, null, () -> {
            if (!isUniformInt(source.estimateSize())) {
                return cast(StreamSupport.stream(source, false).filter(new HashSet<>()::add).toArray());
            }
            int room = Math.toIntExact(source.estimateSize());
            Object[] all = objectsOf(source);
            int[] first = EqualKeys.firsts(all, room);
            return cast(IntStream.range(0, all.length).filter(i -> first[i] == i).mapToObj(i -> all[i]).toArray());
        });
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
