package dev.updraft.jvm;

import dev.updraft.engine.Grid;
import dev.updraft.jvm.WorkItem.State;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import uk.ac.manchester.tornado.api.KernelContext;
import uk.ac.manchester.tornado.api.exceptions.TornadoRuntimeException;

/** Runs work-groups, one after another, on the current thread. The items of a group take turns. */
final class WorkGroup {
    static final int MAX_SIZE = 1024;

    private static final int DEFAULT_SIZE = 256;

    private static final List<Member> GLOBAL_ID = fields("globalId", "xyz");
    private static final List<Member> LOCAL_ID = fields("localId", "xyz");
    private static final List<Member> GROUP_ID = fields("groupId", "xyz");
    private static final List<Member> GLOBAL_SIZE = fields("globalGroupSize", "XYZ");
    private static final List<Member> LOCAL_SIZE = fields("localGroupSize", "XYZ");

    final int[] id = new int[3];
    final List<Object> sharedArrays = new ArrayList<>();

    /** Always shows the item that is running, so one serves the whole group. */
    final KernelContext context = new KernelContext();

    /** That one, and those that the task holds in fields. */
    private final List<Object> contexts = new ArrayList<>(List.of(context));

    private final Grid grid;
    private final WorkItem[] items;
    private WorkItem current;

    WorkGroup(Grid grid, List<Object> heldContexts) {
        this.grid = grid;
        contexts.addAll(heldContexts);
        items = new WorkItem[(int) volume(grid.local())];
        Arrays.setAll(items, index -> new WorkItem(this, grid, index));
        current = items[0];
        for (int axis = 0; axis < 3; axis++) {
            set(GLOBAL_SIZE.get(axis), current.globalSize(axis));
            set(LOCAL_SIZE.get(axis), current.localSize(axis));
        }
    }

    private static List<Member> fields(String stem, String axes) {
        return Stream.of(axes.split(""))
                .flatMap(axis -> Stream.of(KernelContext.class.getFields())
                        .filter(field -> field.getName().equals(stem + axis)))
                .map(Member::of)
                .toList();
    }

    /** Fills in or checks the size of a work-group. One that cannot be had is replaced only if no one can tell. */
    static Grid complete(Grid grid, boolean visible, String task) {
        long[] global = grid.global();
        long[] local = grid.local();
        boolean fits = local[0] > 0 && volume(local) <= MAX_SIZE;
        for (int axis = 0; fits && axis < 3; axis++) {
            fits = global[axis] % local[axis] == 0;
        }
        if (fits) {
            return grid;
        }
        if (local[0] > 0 && visible) {
            throw new TornadoRuntimeException("Task " + task + " cannot run in work-groups of " + Arrays.toString(local)
                    + ". They must divide the grid, " + Arrays.toString(global) + ", and hold at most " + MAX_SIZE
                    + " threads on the JVM device.");
        }
        long[] chosen = {1, 1, 1};
        for (int axis = 0; axis < 3; axis++) {
            long size = DEFAULT_SIZE / volume(chosen);
            while (global[axis] % size != 0) {
                size--;
            }
            chosen[axis] = size;
        }
        return new Grid(grid.dimensions(), global, chosen, grid.offset());
    }

    static long count(Grid grid) {
        long[] groups = new long[3];
        Arrays.setAll(groups, axis -> grid.global()[axis] / grid.local()[axis]);
        return volume(groups);
    }

    /** The product of three sizes, or the largest long if it is more. */
    private static long volume(long[] sizes) {
        boolean huge = (double) sizes[0] * (double) sizes[1] * (double) sizes[2] > 0x1p62;
        return huge ? Long.MAX_VALUE : sizes[0] * sizes[1] * sizes[2];
    }

    private void set(Member field, Integer value) {
        for (int k = 0; k < contexts.size(); k++) {
            field.set(contexts.get(k), value);
        }
    }

    WorkItem current() {
        return current;
    }

    /** Runs the groups numbered from {@code from} up to {@code to}, with x varying fastest. */
    void run(long from, long to, Runnable kernel, boolean mayWait) {
        WorkGroup outer = WorkItem.GROUP.get();
        WorkItem.GROUP.set(this);
        try {
            for (long number = from; number < to; number++) {
                enter(number);
                if (mayWait) {
                    interleave(kernel);
                } else {
                    for (WorkItem item : items) {
                        show(item);
                        kernel.run();
                    }
                }
            }
        } catch (Throwable thrown) {
            throw Internals.rethrow(thrown);
        } finally {
            WorkItem.GROUP.set(outer);
            // On the host every id and size is 0.
            Stream.of(GLOBAL_ID, LOCAL_ID, GROUP_ID, GLOBAL_SIZE, LOCAL_SIZE)
                    .flatMap(List::stream)
                    .forEach(field -> set(field, 0));
        }
    }

    private void enter(long number) {
        long rest = number;
        for (int axis = 0; axis < 3; axis++) {
            long groups = grid.global()[axis] / grid.local()[axis];
            id[axis] = (int) (rest % groups);
            rest /= groups;
            set(GROUP_ID.get(axis), id[axis]);
        }
        sharedArrays.clear();
        for (WorkItem item : items) {
            item.state = State.READY;
            item.sharedArraysTaken = 0;
            item.progress.reset();
        }
    }

    private void show(WorkItem item) {
        current = item;
        for (int axis = 0; axis < grid.dimensions(); axis++) {
            set(GLOBAL_ID.get(axis), item.globalId(axis));
            set(LOCAL_ID.get(axis), item.localId(axis));
        }
    }

    private void interleave(Runnable kernel) throws Throwable {
        Coroutine[] stacks = new Coroutine[items.length];
        for (int i = 0; i < items.length; i++) {
            stacks[i] = new Coroutine(kernel);
        }
        do {
            for (int first = 0; first < items.length; first += WorkItem.SUBGROUP_SIZE) {
                int end = Math.min(first + WorkItem.SUBGROUP_SIZE, items.length);
                do {
                    for (int i = first; i < end; i++) {
                        if (items[i].state == State.READY) {
                            items[i].state = State.DONE; // Unless it stops to wait.
                            show(items[i]);
                            stacks[i].resume();
                        }
                    }
                } while (holdMeeting(first, end));
            }
        } while (openBarrier());
    }

    private boolean holdMeeting(int first, int end) {
        WorkItem lowest = null;
        for (int i = first; i < end; i++) {
            if (items[i].state == State.AT_MEETING
                    && (lowest == null || items[i].progress.compareTo(lowest.progress) < 0)) {
                lowest = items[i];
            }
        }
        if (lowest == null) {
            return false;
        }
        @Nullable Object[] offers = new Object[WorkItem.SUBGROUP_SIZE];
        for (int i = first; i < end; i++) {
            if (items[i].state == State.AT_MEETING && items[i].progress.compareTo(lowest.progress) == 0) {
                offers[i - first] = items[i].offer;
                items[i].offers = offers;
                items[i].state = State.READY;
            }
        }
        return true;
    }

    private boolean openBarrier() {
        boolean any = false;
        for (WorkItem item : items) {
            if (item.state == State.AT_BARRIER) {
                item.state = State.READY;
                any = true;
            }
        }
        return any;
    }
}
