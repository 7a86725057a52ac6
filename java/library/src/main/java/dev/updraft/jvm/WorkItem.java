package dev.updraft.jvm;

import dev.updraft.engine.Grid;
import java.lang.reflect.Array;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;
import uk.ac.manchester.tornado.api.exceptions.TornadoRuntimeException;
import uk.ac.manchester.tornado.api.types.HalfFloat;
import uk.ac.manchester.tornado.api.types.vectors.Half2;

/** One thread of a grid on the JVM device: what the bodies of the intrinsics ask. */
public final class WorkItem {
    /** The number of consecutive threads of a work-group that form a subgroup. */
    public static final int SUBGROUP_SIZE = 32;

    static final ThreadLocal<@Nullable WorkGroup> GROUP = new ThreadLocal<>();

    static final Grid ONE_THREAD = new Grid(1, new long[] {1, 1, 1}, new long[] {1, 1, 1}, new long[3]);
    private static final WorkItem ALONE = new WorkItem(null, ONE_THREAD, 0);

    enum State {
        READY,
        AT_BARRIER,
        AT_MEETING,
        DONE
    }

    private final @Nullable WorkGroup group;
    private final Grid grid;
    private final int index;
    private final int[] localId;

    State state = State.READY;
    int sharedArraysTaken;
    final Progress progress = new Progress();

    @Nullable
    Object offer;

    @Nullable
    Object[] offers = {};

    WorkItem(@Nullable WorkGroup group, Grid grid, int index) {
        this.group = group;
        this.grid = grid;
        this.index = index;
        long[] local = grid.local();
        localId = new int[] {
            (int) (index % local[0]), (int) (index / local[0] % local[1]), (int) (index / local[0] / local[1])
        };
    }

    /** Returns the item that this thread is running. Outside a grid, that is the only item of a grid of one. */
    public static WorkItem current() {
        WorkGroup running = GROUP.get();
        return running == null ? ALONE : running.current();
    }

    /** Returns this item's index in the grid, offset included. */
    public int globalId(int axis) {
        return (int) grid.offset()[axis] + groupId(axis) * localSize(axis) + localId[axis];
    }

    /** Returns this item's index in its work-group. */
    public int localId(int axis) {
        return localId[axis];
    }

    /** Returns the index of this item's work-group. */
    public int groupId(int axis) {
        return group == null ? 0 : group.id[axis];
    }

    /** Returns the number of items in the grid. */
    public int globalSize(int axis) {
        return (int) grid.global()[axis];
    }

    /** Returns the number of items in a work-group. */
    public int localSize(int axis) {
        return (int) grid.local()[axis];
    }

    /** Returns this item's position among all of the grid's, with x varying fastest. */
    long rank() {
        long rank = 0;
        for (int axis = 2; axis >= 0; axis--) {
            rank = rank * globalSize(axis) + globalId(axis) - grid.offset()[axis];
        }
        return rank;
    }

    long gridSize() {
        return (long) globalSize(0) * globalSize(1) * globalSize(2);
    }

    /** Returns this item's position in its subgroup. */
    public int lane() {
        return index % SUBGROUP_SIZE;
    }

    /** Waits until every item of the work-group is at a barrier or has ended. */
    public void barrier() {
        if (group != null) {
            state = State.AT_BARRIER;
            Coroutine.suspend();
        }
    }

    /**
     * Exchanges values within the subgroup, once each of its items is waiting or has ended. The items that have made
     * the least {@link Progress}, and then have the lowest {@code site}, meet first. The others wait on.
     *
     * @return for each lane, its value, or null if it does not take part
     */
    public @Nullable Object[] meet(int site, Object value) {
        if (group == null) {
            return Arrays.copyOf(new Object[] {value}, SUBGROUP_SIZE);
        }
        if (!progress.isExact() && !Internals.WATCHED) {
            throw new TornadoRuntimeException("The JVM device cannot tell which lanes take part in this subgroup"
                    + " operation, because it cannot follow every method on the way here. Their class files must be"
                    + " readable and older than the process, and none may be a constructor, be synchronized, use super"
                    + " or a protected member, or belong to the JDK.");
        }
        progress.push(site);
        offer = value;
        state = State.AT_MEETING;
        Coroutine.suspend();
        progress.pop();
        return offers;
    }

    /** Returns the array that every item of the work-group gets from its own call of the same rank. */
    public Object sharedArray(Class<?> elementType, int length) {
        if (group == null) {
            return zeros(elementType, length);
        }
        List<Object> arrays = group.sharedArrays;
        // Items that branched apart may have skipped allocations, so those of another type or length are passed over.
        while (sharedArraysTaken < arrays.size()) {
            Object array = arrays.get(sharedArraysTaken++);
            if (array.getClass().componentType() == elementType && Array.getLength(array) == length) {
                return array;
            }
        }
        arrays.add(zeros(elementType, length));
        return arrays.get(sharedArraysTaken++);
    }

    private static Object zeros(Class<?> elementType, int length) {
        Object array = Array.newInstance(elementType, length);
        if (array instanceof HalfFloat[] halves) {
            Arrays.fill(halves, new HalfFloat(0f));
        } else if (array instanceof Half2[] pairs) {
            Arrays.setAll(pairs, i -> new Half2(new HalfFloat(0f), new HalfFloat(0f)));
        }
        return array;
    }
}
