<#import "common/types.ftl" as types>
<@java package="dev.updraft.kernel" name="Intrinsics">
import dev.updraft.jvm.AtomicUpdates;
import dev.updraft.jvm.Launches;
import dev.updraft.jvm.WorkItem;
import java.util.Locale;
import uk.ac.manchester.tornado.api.types.HalfFloat;
import uk.ac.manchester.tornado.api.types.vectors.Half2;

/**
 * The operations that plain Java cannot express. The compiler replaces calls to these methods by device instructions;
 * their bodies serve the JVM device, and a direct call on the host acts as the only thread of its grid.
 *
 * <p>An {@code axis} is 0, 1 or 2, for x, y or z. Axes, operations and the lengths of shared arrays must be known when
 * the kernel is compiled.
 */
public final class Intrinsics {
    /** The atomic operation that adds. */
    public static final int ADD = 0;
    /** The atomic operation that keeps the smaller value. */
    public static final int MIN = 1;
    /** The atomic operation that keeps the larger value. */
    public static final int MAX = 2;
    /** The atomic bitwise and, for integers. */
    public static final int AND = 3;
    /** The atomic bitwise or, for integers. */
    public static final int OR = 4;
    /** The atomic bitwise exclusive or, for integers. */
    public static final int XOR = 5;
    /** The atomic operation that replaces the value. */
    public static final int EXCHANGE = 6;

    private Intrinsics() {}

    /**
     * Marks the innermost loop around this call, in the calling method, as {@code @Parallel}. It is for languages that
     * cannot annotate a loop variable, such as Kotlin and Scala.
     */
    public static void parallel() {}

    /** Runs {@code body} in every thread of a grid. {@link dev.updraft.Group#launch} checks the sizes. */
    public static void launch(int count, int size, Runnable body) {
        Launches.run(count, size, body);
    }

    /** Returns this thread's index in the grid, offset included. */
    public static int globalId(int axis) {
        return WorkItem.current().globalId(axis);
    }

    /** Returns this thread's index in its work-group. */
    public static int localId(int axis) {
        return WorkItem.current().localId(axis);
    }

    /** Returns the index of this thread's work-group. */
    public static int groupId(int axis) {
        return WorkItem.current().groupId(axis);
    }

    /** Returns the number of threads in the grid. */
    public static int globalSize(int axis) {
        return WorkItem.current().globalSize(axis);
    }

    /** Returns the number of threads in a work-group. */
    public static int localSize(int axis) {
        return WorkItem.current().localSize(axis);
    }

    /** Waits for the work-group, and makes its writes to shared arrays visible to it. */
    public static void localBarrier() {
        WorkItem.current().barrier();
    }

    /** Waits for the work-group, and makes its writes to all arrays visible to it. */
    public static void globalBarrier() {
        WorkItem.current().barrier();
    }
<#list {"Bytes": "byte", "Shorts": "short", "Ints": "int", "Longs": "long", "Floats": "float", "Doubles": "double",
        "Halves": "HalfFloat", "HalfPairs": "Half2"} as name, T>

    /** Returns an array that the work-group shares. Its elements are unspecified until they are written. */
    public static ${T}[] shared${name}(int length) {
        return (${T}[]) WorkItem.current().sharedArray(${T}.class, length);
    }
</#list>
<#list [types.Int, types.Long, types.Float, types.Double] as t>
<#assign T = t.java>

    /**
     * Updates an element atomically, device-wide.
     *
     * @param operation {@link #ADD} or one of its siblings
     * @param array {@code ${T}[]}, or the {@code Elements} of an off-heap array of that type
     * @return the element's previous value
     */
    public static ${T} atomic${t.name}(int operation, Object array, int index, ${T} value) {
        return AtomicUpdates.update${t.name}(operation, array, index, value);
    }

    /**
     * Replaces an element atomically if it has the bits of {@code expected}.
     *
     * @param array {@code ${T}[]}, or the {@code Elements} of an off-heap array of that type
     * @return the element's previous value
     */
    public static ${T} compareAndExchange${t.name}(Object array, int index, ${T} expected, ${T} value) {
        return AtomicUpdates.compareAndExchange${t.name}(array, index, expected, value);
    }
</#list>

    /** Prints to standard output after {@code tornado[x,y,z]> }. The format is a constant and the values are scalars. */
    @SuppressWarnings("AnnotateFormatMethod") // The annotation would be a dependency.
    public static void printf(String format, Object... values) {
        System.out.print("tornado[" + globalId(0) + "," + globalId(1) + "," + globalId(2) + "]> "
                + String.format(Locale.ROOT, format, values));
    }
}
</@java>
