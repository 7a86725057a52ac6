<#import "common/types.ftl" as types>
<#assign numbers = [types.Int, types.Long, types.Float, types.Double]>
<@java package="dev.updraft.algorithms" name="Sort">
<#list types.primitives?sort_by("array") as t>
import ${types.api}.types.arrays.${t.array};
</#list>

/**
 * Sorting and selection, in the order of {@link java.util.Arrays#sort(double[])}: -0.0 comes before 0.0, and NaN last.
 * A wrong length, rank or offset throws {@link IllegalArgumentException}.
 */
public final class Sort {
    private Sort() {}
<#list types.primitives as t><#list types.arrays(t) as A>
<#assign heap = A?is_first, Ints = heap?then("int[]", "IntArray")>

    /** Sorts an array in place. */
    public static void sort(${A} keys) {
        Sorter.sort(Column.of(keys));
    }

    /** Sorts the elements from {@code from} up to, but excluding, {@code to}. */
    public static void sort(${A} keys, int from, int to) {
        Sorter.sort(Column.of(keys).range(from, to));
    }

    /** Fills {@code indices} with the keys' indices in sorted order, equal keys by index, as NumPy's argsort does. */
    public static void indices(${A} keys, ${Ints} indices) {
        Sorter.indices(Column.of(keys), Column.of(indices));
    }

    /** Sorts each run of {@code rowLength} keys on its own. */
    public static void rows(${A} keys, int rowLength) {
        Sorter.rows(Column.of(keys), rowLength);
    }

    /** Sorts the keys from each offset up to the next on their own. The offsets rise from 0 to the number of keys. */
    public static void segments(${A} keys, ${Ints} offsets) {
        Sorter.segments(Column.of(keys), Column.of(offsets));
    }

    /** Returns the element that a sort would put at index {@code rank}, and leaves the array as it is. */
    public static ${t.raw} select(${A} values, int rank) {
        return ${types.fromBits(t, "Selection.select(Column.of(values), rank)")};
    }

    /**
     * Finds the {@code k} greatest values of each row, greatest first, and equal ones by index.
     *
     * @param greatest takes k values for each row
     * @param indices takes their indices within the row
     */
    public static void top(${A} values, int rowLength, int k, ${A} greatest, ${Ints} indices) {
        Selection.top(Column.of(values), rowLength, k, Column.of(greatest), Column.of(indices));
    }
<#list numbers as v>

    /** Sorts keys in place, and moves each one's value with it. Equal keys keep their order. */
    public static void byKey(${A} keys, ${types.arrays(v)[heap?then(0, 1)]} values) {
        Sorter.byKey(Column.of(keys), Column.of(values));
    }
</#list>
</#list></#list>
}
</@java>

<#-- The operator on bits that stands for `operator`. -->
<#function onBits t>
  <#return "(a, b) -> " + types.bits(t, "operator.applyAs${t.name}(${types.fromBits(t, 'a')}, ${types.fromBits(t, 'b')})")>
</#function>

<@java package="dev.updraft.algorithms" name="Scan">
<#list ["Double", "Int", "Long"] as name>
import java.util.function.${name}BinaryOperator;
import java.util.function.${name}Predicate;
</#list>
<#list numbers?sort_by("array") as t>
import ${types.api}.types.arrays.${t.array};
</#list>

/**
 * Running totals under any operator, and compaction.
 *
 * <p>An operator must be associative, but need not be commutative. One that is only nearly associative, such as the
 * sum of floats, is applied in the same order on every device, though not in that of a sequential loop. A wrong length
 * throws {@link IllegalArgumentException}. Operators and tests must have no side effects.
 */
public final class Scan {
    private Scan() {}

    /** An operator on two floats. */
    @FunctionalInterface
    public interface FloatBinaryOperator {
        /** Joins two operands. */
        float applyAsFloat(float left, float right);
    }

    /** A test of a float. */
    @FunctionalInterface
    public interface FloatPredicate {
        /** Tells whether a value passes. */
        boolean test(float value);
    }
<#list numbers as t><#list types.arrays(t) as A>

    /** Sets {@code out[i]} to the total of {@code in[0]} to {@code in[i]}. The two arrays may be the same. */
    public static void inclusive(${A} in, ${A} out, ${t.name}BinaryOperator operator) {
        Scanner.inclusive(${onBits(t)}).scan(Column.of(in), Column.of(out));
    }

    /** Sets {@code out[i]} to the total of all before {@code in[i]}, and {@code out[0]} to the operator's identity. */
    public static void exclusive(${A} in, ${A} out, ${t.raw} identity, ${t.name}BinaryOperator operator) {
        new Scanner(${onBits(t)}, true, ${types.bits(t, "identity")}).scan(Column.of(in), Column.of(out));
    }

    /** Copies the elements that pass a test to the start of another array, in order, and returns their number. */
    public static int filter(${A} in, ${A} out, ${t.name}Predicate keeps) {
        Column values = Column.of(in);
        return Compaction.run(values, Column.of(out), i -> keeps.test(values.get${t.Raw}(i)));
    }

    /** Copies the first of each run of equal elements to the start of another array, and returns their number. */
    public static int unique(${A} in, ${A} out) {
        return unique(in, out, (a, b) -> ${(t.code == "I")?then("Integer", t.name)}.compare(a, b) == 0);
    }

    /** As {@link #unique(${A}, ${A})}, where {@code same} tells whether an element continues its neighbour's run. */
    public static int unique(${A} in, ${A} out, ${t.name}Equivalence same) {
        Column values = Column.of(in);
        return Compaction.run(values, Column.of(out), i -> i == 0 || !same.test(values.get${t.Raw}(i - 1), values.get${t.Raw}(i)));
    }
</#list>

    /** Tells which ${t.raw}s count as the same. */
    @FunctionalInterface
    public interface ${t.name}Equivalence {
        /** Tells whether two neighbours are the same. */
        boolean test(${t.raw} earlier, ${t.raw} later);
    }
</#list>
}
</@java>

<@java package="dev.updraft.algorithms" name="JdkRoutines">
import java.util.Objects;
<#list ["Double", "Int", "Long"] as name>
import java.util.function.${name}BinaryOperator;
</#list>

/** What tasks run in place of methods of {@link java.util.Arrays}. The compiler finds them by name and descriptor. */
final class JdkRoutines {
    private JdkRoutines() {}
<#list types.primitives as t><#list ["sort", "parallelSort"] as name>

    static void ${name}(${t.raw}[] a) {
        Sort.sort(a);
    }

    static void ${name}(${t.raw}[] a, int from, int to) {
        Sort.sort(a, from, to);
    }
</#list></#list>
<#list [types.Int, types.Long, types.Double] as t>

    static void parallelPrefix(${t.raw}[] array, ${t.name}BinaryOperator operator) {
        parallelPrefix(array, 0, array.length, operator);
    }

    static void parallelPrefix(${t.raw}[] array, int from, int to, ${t.name}BinaryOperator operator) {
        Objects.requireNonNull(operator);
        Column range = Column.of(array).range(from, to);
        Scanner.inclusive(${onBits(t)}).scan(range, range);
    }
</#list>
}
</@java>
