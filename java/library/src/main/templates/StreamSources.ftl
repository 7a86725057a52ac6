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
        return StreamSupport.intStream(new IntRange(start, end), false);
    }

    static LongStream range(long start, long end) {
        requireCountable(end <= start || end - start > 0);
        return StreamSupport.longStream(new LongRange(start, end), false);
    }

<#list [["Int", "int", "Integer"], ["Long", "long", "Long"]] as t>
    static ${t[0]}Stream rangeClosed(${t[1]} first, ${t[1]} last) {
        requireCountable(last < ${t[2]}.MAX_VALUE);
        return range(first, last + 1);
    }

</#list>
    /** The compiler makes a task bail out if a range's end or size would overflow. */
    private static void requireCountable(boolean isCountable) {
        if (!isCountable) {
            throw new IllegalArgumentException("A range is too long");
        }
    }

<#list numbers as t>
    static ${t.name}Stream stream(${t.raw}[] array) {
        return StreamSupport.${t.raw}Stream(new ${t.name}Elements(array, array.length), false);
    }

</#list>
    static <T> Stream<T> stream(T[] array) {
        return StreamSupport.stream(new Elements<>(array, array.length), false);
    }

<#list ["int", "long"] as counter>
    private abstract static class ${counter?cap_first}Indices {
        ${counter} next;
        final ${counter} end;

        ${counter?cap_first}Indices(${counter} start, ${counter} end) {
            this.next = start;
            this.end = end;
        }

        public long estimateSize() {
            return ${(counter == "int")?then("(long) ", "")}Math.max(end, next) - next;
        }

        public int characteristics() {
            return Spliterator.ORDERED | Spliterator.SIZED | Spliterator.SUBSIZED | Spliterator.IMMUTABLE;
        }
    }

</#list>
<#macro walk spliterator consumer element counter="int">

        @Override
        public void forEachRemaining(${consumer} action) {
            Objects.requireNonNull(action);
            ${counter} start = next;
            next = end;
            for (${counter} i = start; i < end; i++) {
                action.accept(${element});
            }
        }

        @Override
        public boolean tryAdvance(${consumer} action) {
            Objects.requireNonNull(action);
            if (next >= end) {
                return false;
            }
            ${counter} i = next++;
            action.accept(${element});
            return true;
        }

        @Override
        public ${spliterator} trySplit() {
            return null;
        }
</#macro>
<#list [["Int", "int", "Integer"], ["Long", "long", "Long"]] as t>
    private static final class ${t[0]}Range extends ${t[0]}Indices implements Spliterator.Of${t[0]} {
        ${t[0]}Range(${t[1]} start, ${t[1]} end) {
            super(start, end);
        }

        @Override
        public int characteristics() {
            return super.characteristics() | NONNULL | DISTINCT | SORTED;
        }

        @Override
        public @Nullable Comparator<? super ${t[2]}> getComparator() {
            return null;
        }
        <@walk "Spliterator.@Nullable Of${t[0]}" "${t[0]}Consumer" "i" t[1]/>
    }

</#list>
<#list numbers as t>
    private static final class ${t.name}Elements extends IntIndices implements Spliterator.Of${t.name} {
        private final ${t.raw}[] array;

        ${t.name}Elements(${t.raw}[] array, int length) {
            super(0, length);
            this.array = array;
        }
        <@walk "Spliterator.@Nullable Of${t.name}" "${t.name}Consumer" "array[i]"/>
    }

</#list>
    private static final class Elements<T> extends IntIndices implements Spliterator<T> {
        private final T[] array;

        Elements(T[] array, int length) {
            super(0, length);
            this.array = array;
        }
        <@walk "@Nullable Spliterator<T>" "Consumer<? super T>" "array[i]"/>
    }
}
</@java>
