<#import "common/types.ftl" as types>
<#assign stored = [types.Byte, types.Short, types.Int, types.Long, types.Float, types.Double]>
<@java package="dev.updraft" name="Group">
import dev.updraft.kernel.Intrinsics;
import dev.updraft.kernel.SubgroupOperations;
import java.util.function.Consumer;

/**
 * A thread's view of a work-group that ordinary task code has started.
 *
 * {@snippet :
 * Group.launch(rows, 256, group -> {
 *     float sum = group.groupSum(matrix[256 * group.index() + group.thread()]);
 *     if (group.thread() == 0) {
 *         sums[group.index()] = sum;
 *     }
 * });
 * }
 *
 * <p>In a task, a launch is one kernel among the task's loops. Called directly, it runs on the host's cores.
 */
public final class Group implements SubgroupOperations {
    /** The most threads in a work-group. A device may allow fewer. */
    public static final int MAX_SIZE = 1024;

    private final int count;
    private final int size;

    private Group(int count, int size) {
        this.count = count;
        this.size = size;
    }

    /**
     * Runs {@code body} in every thread of {@code count} work-groups, and waits for them. The groups run in any order.
     *
     * @param count the number of groups. As with the limit of a loop, nothing runs unless it is positive.
     * @param size the threads in each group, which may depend only on constants and the task's arguments
     * @throws IllegalArgumentException if the size is not from 1 to {@link #MAX_SIZE}
     */
    public static void launch(int count, int size, Consumer<Group> body) {
        if (size < 1 || size > MAX_SIZE) {
            throw new IllegalArgumentException("A work-group has 1 to " + MAX_SIZE + " threads, not " + size);
        }
        Intrinsics.launch(count, size, () -> body.accept(new Group(count, size)));
    }

    /** Returns the index of this work-group. */
    public int index() {
        return Intrinsics.groupId(0);
    }

    /** Returns the number of work-groups. */
    public int count() {
        return count;
    }

    /** Returns this thread's index in its work-group. */
    public int thread() {
        return Intrinsics.localId(0);
    }

    /** Returns the number of threads in a work-group. */
    public int size() {
        return size;
    }

    /** Waits for the work-group's other threads, which then see all that this one has written. */
    public void barrier() {
        Intrinsics.globalBarrier();
    }
<#list stored as t>

    /** Returns an array that the work-group shares. Its elements are unspecified until they are written. */
    public ${t.raw}[] local${t.name}s(int length) {
        return Intrinsics.shared${t.name}s(length);
    }
</#list>
}
</@java>

<@java package="dev.updraft" name="Scratch">
/**
 * Temporary arrays in device memory, for a task's loops and {@linkplain Group work-groups} to share.
 *
 * <p>Unlike a {@code new} array, one of these is not cleared, so its elements are unspecified until they are written,
 * and another length compiles nothing. The length may depend on constants and on the task's arguments. Inside a
 * parallel loop or a work-group, each thread gets an ordinary array of its own.
 */
public final class Scratch {
    private Scratch() {}
<#list types.primitives as t>

    /** Returns a temporary {@code ${t.raw}[]}. */
    public static ${t.raw}[] ${t.raw}s(int length) {
        return new ${t.raw}[length];
    }
</#list>
}
</@java>
