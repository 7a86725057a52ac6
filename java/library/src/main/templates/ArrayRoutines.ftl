<#import "common/types.ftl" as types>
<#assign all = types.primitives?map(t -> t.raw) + ["boolean"]>
<@java package="dev.updraft.kernel" name="ArrayRoutines">
/**
 * What kernels run in place of the routines behind {@link java.util.Arrays} that work on raw memory or need a heap.
 *
 * <p>The compiler finds a replacement by its name and descriptor.
 */
final class ArrayRoutines {
    private ArrayRoutines() {}
<#list all as raw>
  <#assign differ = (raw == "float" || raw == "double")?then(raw?cap_first + ".compare(x, y) != 0", "x != y")>

    static int mismatch(${raw}[] a, ${raw}[] b, int length) {
        return mismatch(a, 0, b, 0, length);
    }

    static int mismatch(${raw}[] a, int aFrom, ${raw}[] b, int bFrom, int length) {
        for (int i = 0; i < length; i++) {
            ${raw} x = a[aFrom + i];
            ${raw} y = b[bFrom + i];
            if (${differ}) {
                return i;
            }
        }
        return -1;
    }

    /** The JDK's has a shortcut through {@code clone}, for which every thread would need room for the whole array. */
    static ${raw}[] copyOfRange(${raw}[] original, int from, int to) {
        int length = to - from;
        if (length < 0) {
            throw new IllegalArgumentException(from + " > " + to);
        }
        ${raw}[] copy = new ${raw}[length];
        System.arraycopy(original, from, copy, 0, Math.min(original.length - from, length));
        return copy;
    }
</#list>

    /** A {@code BitSet} grows through this, and the JDK's has the same shortcut. */
    static long[] copyOf(long[] original, int length) {
        return copyOfRange(original, 0, length);
    }
}
</@java>
