<#import "common/types.ftl" as types>
<#assign numbers = [types.Int, types.Long, types.Double]>
<@java package="dev.updraft.kernel" name="StreamSources">
import java.util.Arrays;
import java.util.Comparator;
import java.util.Objects;
import java.util.Spliterator;
import java.util.function.Consumer;
<#list ["Double", "Int", "Long"] as name>
import java.util.function.${name}Consumer;
</#list>
import java.util.function.Supplier;
<#list ["Double", "Int", "Long", ""] as name>
import java.util.stream.${name}Stream;
</#list>
import java.util.stream.StreamSupport;
import org.jspecify.annotations.Nullable;

/**
 * What kernels run in place of the methods that start a stream over a range or an array. The JDK's treat an empty source
 * apart, which hides its size from the host and puts its loop under a branch. These are one counted loop. A sorted stream
 * starts anew from an array, and {@code skip} and {@code limit} cut the range that such a source counts through.
 *
 * <p>The compiler finds a replacement by its name and descriptor. A receiver is the first parameter.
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
    private static void requireCountable(boolean isCountable) {
        Bailout.unless(isCountable, "a stream's range goes up to the greatest number", "End it earlier.");
    }

<#list numbers as t>
    static ${t.name}Stream stream(${t.raw}[] array) {
        return StreamSupport.${t.raw}Stream(new ${t.name}Elements(array), false);
    }

</#list>
    static <T> Stream<T> stream(T[] array) {
        return StreamSupport.stream(new Elements<>(array), false);
    }

<#list numbers + [{"name": "", "raw": "Object"}] as t>
  <#assign isObject = !t.name?has_content, T = isObject?then("<T> ", ""), stream = isObject?then("Stream<T>", t.name + "Stream"),
      source = isObject?then("Spliterator<T>", "Spliterator.Of" + t.name), start = isObject?then("stream", t.raw + "Stream")>
  <#if isObject>
    static <T> Stream<T> sorted(Stream<T> stream) {
        return sortedBy(stream, null);
    }

    static <T> Stream<T> sorted(Stream<T> stream, Comparator<? super T> comparator) {
        return sortedBy(stream, Objects.requireNonNull(comparator));
    }

    @SuppressWarnings("unchecked")
    private static <T> Stream<T> sortedBy(Stream<T> stream, @Nullable Comparator<? super T> comparator) {
  <#else>
    static ${stream} sorted(${stream} stream) {
  </#if>
        ${source} unsorted = stream.spliterator();
  <#if isObject>
        return ofArray(stream, unsorted, () -> {
            T[] all = (T[]) StreamRoutines.objectsOf(unsorted);
            Arrays.sort(all, comparator);
            return all;
        });
  <#else>
        return after(stream, new ${t.name}Elements(unsorted, () -> StreamRoutines.sortedArrayOf(unsorted)));
  </#if>
    }

  <#list [["skip", "count, Long.MAX_VALUE"], ["limit", "0, count"]] as cut>
    static ${T}${stream} ${cut[0]}(${stream} stream, long count) {
        if (!isOurs(stream)) {
            return stream.${cut[0]}(count);
        }
        Bailout.unless(count >= 0, "it gives ${cut[0]} a negative count", "Correct the count.");
        ${source} source = stream.spliterator();
        ((IntIndices) source).cut(${cut[1]});
        return after(stream, source);
    }

  </#list>
    /** A new pipeline that takes the place of a stream. */
    private static ${T}${stream} after(${stream} stream, ${source} source) {
        return StreamSupport.${start}(source, stream.isParallel()).onClose(stream::close);
    }

</#list>
    /** A new pipeline that takes the place of a stream, over an array that is only made when it runs. */
    static <T> Stream<T> ofArray(Stream<T> stream, @Nullable Spliterator<?> sameSize, Supplier<T[]> maker) {
        return after(stream, new Elements<>(sameSize, maker));
    }

    /** The compiler tells whether a stream has no steps, and a source of this class's that counts with an int. */
    @SuppressWarnings("UnusedVariable")
    static boolean isOurs(Object stream) {
        return false;
    }

<#list ["int", "long"] as counter>
    abstract static class ${counter?cap_first}Indices {
        ${counter} next;
        ${counter} end;

        ${counter?cap_first}Indices(${counter} start, ${counter} end) {
            this.next = start;
            this.end = end;
        }

  <#if counter == "int">
        void cut(long skipped, long most) {
            end = Math.max(end, next);
            next = (int) (next + Math.min(skipped, (long) end - next));
            end = (int) (next + Math.min(most, (long) end - next));
        }

  </#if>
        /** Is called before the range is looked at. */
        void prepare() {}

        public long estimateSize() {
            prepare();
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
            prepare();
            ${counter} start = next;
            next = end;
            for (${counter} i = start; i < end; i++) {
                action.accept(${element});
            }
        }

        @Override
        public boolean tryAdvance(${consumer} action) {
            Objects.requireNonNull(action);
            prepare();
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
<#list numbers + [{"name": "", "raw": "T"}] as t>
  <#assign isObject = !t.name?has_content, name = t.name + "Elements">
    @SuppressWarnings("NullAway") // The array is there once it has been prepared.
    private static final class ${name}${isObject?then("<T>", "")} extends IntIndices implements Spliterator${isObject?then("<T>", ".Of" + t.name)} {
        private ${t.raw}[] array;
        private @Nullable Spliterator<?> sameSize;
        private @Nullable Supplier<${t.raw}[]> maker;

        ${name}(${t.raw}[] array) {
            super(0, array.length);
            this.array = array;
        }

        /** The array is made only when the stream runs. Counting does not run it if {@code sameSize} knows how many it has. */
        ${name}(@Nullable Spliterator<?> sameSize, Supplier<${t.raw}[]> maker) {
            super(0, Integer.MAX_VALUE);
            this.sameSize = sameSize;
            this.maker = maker;
        }

        @Override
        public long estimateSize() {
            // The compiler can decide this test. After one of the size itself, the array might or might not have been made.
            if (maker == null || sameSize == null || !sameSize.hasCharacteristics(Spliterator.SIZED)) {
                return super.estimateSize();
            }
            return Math.max(Math.min(end, sameSize.estimateSize()), next) - next;
        }

        @Override
        void prepare() {
            if (maker != null) {
                array = maker.get();
                maker = null;
                end = Math.min(end, array.length);
            }
        }
  <#if isObject>
        <@walk "@Nullable Spliterator<T>" "Consumer<? super T>" "array[i]"/>
  <#else>
        <@walk "Spliterator.@Nullable Of${t.name}" "${t.name}Consumer" "array[i]"/>
  </#if>
    }
<#sep>

</#list>
}
</@java>
