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
<#list types.primitives as t>
  <#assign follows = t.floating?then(t.Raw + ".compare(a[at - gap], key) > 0", "a[at - gap] > key")>

    static void sort(${t.raw}[] a) {
        sort(a, 0, a.length);
    }

    /** Shell's sort, with Knuth's gaps. It needs no stack, and for a short array it is an insertion sort. */
    static void sort(${t.raw}[] a, int from, int to) {
        checkRange(a.length, from, to);
        int gap = 1;
        while (gap < (to - from) / 9) {
            gap = 3 * gap + 1;
        }
        for (; gap > 0; gap /= 3) {
            for (int next = from + gap; next < to; next++) {
                ${t.raw} key = a[next];
                int at = next;
                for (; at - gap >= from && ${follows}; at -= gap) {
                    a[at] = a[at - gap];
                }
                a[at] = key;
            }
        }
    }
</#list>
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
</#list>

    private static void checkRange(int length, int from, int to) {
        if (from > to) {
            throw new IllegalArgumentException("fromIndex(" + from + ") > toIndex(" + to + ")");
        }
        if (from < 0 || to > length) {
            throw new ArrayIndexOutOfBoundsException(from < 0 ? from : to);
        }
    }
}
</@java>
