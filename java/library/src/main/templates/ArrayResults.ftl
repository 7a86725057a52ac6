<#import "common/types.ftl" as types>
<#assign offHeap = [types.Int, types.Long, types.Float, types.Double]>
<#assign onHeap = ["boolean", "byte", "char", "short", "int", "long", "float", "double"]>
<@java package="dev.updraft.plan" name="ArrayResults">
import java.lang.reflect.Array;
<#list offHeap?sort_by("array") as t>
import ${types.api}.types.arrays.${t.array};
</#list>

/** The arrays that a kernel can return, by copying them into one that it was given. */
final class ArrayResults {
    private ArrayResults() {}

    /** Its message is the length that is needed. */
    static final class NoRoom extends RuntimeException {
        NoRoom(String length) {
            super(length);
        }
    }

    static boolean canHold(Class<?> type) {
        return (type.isArray() && type.componentType().isPrimitive())<#list offHeap as t> || type == ${t.array}.class</#list>;
    }

    static Object allocate(Class<?> type, int length) {
<#list offHeap as t>
        if (type == ${t.array}.class) {
            return new ${t.array}(length);
        }
</#list>
        return Array.newInstance(type.componentType(), length);
    }

    /** Copies an array to the start of another of its class, and returns its length. This runs in kernels. */
    static int copy(Object result, Object room) {
<#list onHeap as T>
        if (room instanceof ${T}[] to) {
            ${T}[] from = (${T}[]) result;
            requireRoom(from.length, to.length);
            for (@${types.api}.annotations.Parallel int i = 0; i < from.length; i++) {
                to[i] = from[i];
            }
            return from.length;
        }
</#list>
<#list offHeap as t>
        if (room instanceof ${t.array} to) {
            ${t.array} from = (${t.array}) result;
            requireRoom(from.getSize(), to.getSize());
            for (@${types.api}.annotations.Parallel int i = 0; i < from.getSize(); i++) {
                to.set(i, from.get(i));
            }
            return from.getSize();
        }
</#list>
        throw new IllegalArgumentException("Not an array that a kernel can return");
    }

    private static void requireRoom(int length, int capacity) {
        if (length > capacity) {
            throw new NoRoom("" + length);
        }
    }
}
</@java>
