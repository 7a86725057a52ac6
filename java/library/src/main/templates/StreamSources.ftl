<#import "common/types.ftl" as types>
<#assign numbers = [types.Int, types.Long, types.Double]>
<@java package="dev.updraft.kernel" name="StreamSources">
import java.util.Comparator;
import java.util.Objects;
import java.util.Spliterator;
import java.util.function.Consumer;
<#list ["Double", "Int", "Long"] as name>
import java.util.function.${name}Consumer;
</#list>
<#list ["Double", "Int", "Long", ""] as name>
import java.util.stream.${name}Stream;
</#list>
import java.util.stream.StreamSupport;
import org.jspecify.annotations.Nullable;

/**
 * What kernels run in place of the methods that start a stream over a range or an array. The JDK's treat an empty source
 * apart, which hides its size from the host and puts its loop under a branch. These are one counted loop.
 *
 * <p>The compiler finds a replacement by its name and descriptor.
 */
final class StreamSources {
    private StreamSources() {}

    static IntStream range(int start, int end) {
        return StreamSupport.intStream(new Range(start, end), false);
    }

<#list numbers as t>
    static ${t.name}Stream stream(${t.raw}[] array) {
        return StreamSupport.${t.raw}Stream(new ${t.name}Elements(array, array.length), false);
    }

</#list>
    static <T> Stream<T> stream(T[] array) {
        return StreamSupport.stream(new Elements<>(array, array.length), false);
    }

    private abstract static class Indices {
        int next;
        final int end;

        Indices(int start, int end) {
            this.next = start;
            this.end = end;
        }

        public long estimateSize() {
            return Math.max((long) end - next, 0);
        }

        public int characteristics() {
            return Spliterator.ORDERED | Spliterator.SIZED | Spliterator.SUBSIZED | Spliterator.IMMUTABLE;
        }
    }
<#macro walk spliterator consumer element>

        @Override
        public void forEachRemaining(${consumer} action) {
            Objects.requireNonNull(action);
            int start = next;
            next = end;
            for (int i = start; i < end; i++) {
                action.accept(${element});
            }
        }

        @Override
        public boolean tryAdvance(${consumer} action) {
            Objects.requireNonNull(action);
            if (next >= end) {
                return false;
            }
            int i = next++;
            action.accept(${element});
            return true;
        }

        @Override
        public ${spliterator} trySplit() {
            return null;
        }
</#macro>

    private static final class Range extends Indices implements Spliterator.OfInt {
        Range(int start, int end) {
            super(start, end);
        }

        @Override
        public int characteristics() {
            return super.characteristics() | NONNULL | DISTINCT | SORTED;
        }

        @Override
        public @Nullable Comparator<? super Integer> getComparator() {
            return null;
        }
        <@walk "Spliterator.@Nullable OfInt" "IntConsumer" "i"/>
    }
<#list numbers as t>

    private static final class ${t.name}Elements extends Indices implements Spliterator.Of${t.name} {
        private final ${t.raw}[] array;

        ${t.name}Elements(${t.raw}[] array, int length) {
            super(0, length);
            this.array = array;
        }
        <@walk "Spliterator.@Nullable Of${t.name}" "${t.name}Consumer" "array[i]"/>
    }
</#list>

    private static final class Elements<T> extends Indices implements Spliterator<T> {
        private final T[] array;

        Elements(T[] array, int length) {
            super(0, length);
            this.array = array;
        }
        <@walk "@Nullable Spliterator<T>" "Consumer<? super T>" "array[i]"/>
    }
}
</@java>
