package dev.updraft.algorithms;

import dev.updraft.Atomics;
import dev.updraft.Group;
import dev.updraft.jvm.Launches;
import dev.updraft.kernel.Intrinsics;
import dev.updraft.subgroup.Lanes;
import dev.updraft.subgroup.Reductions;
import java.util.function.Consumer;
import java.util.function.IntConsumer;

/**
 * The threads that share one piece of work: a work-group on a GPU, and elsewhere a single thread.
 *
 * <p>Code that strides through its work by {@link #size} and calls {@link #sync} between its phases therefore serves
 * every device, the JVM, and a caller that is itself one thread of many.
 *
 * @param index which piece of work this is
 * @param thread this thread's place in the team
 * @param size the number of threads
 * @param isGroup whether the team is a work-group on a device
 */
record Team(int index, int thread, int size, boolean isGroup) {
    /** A GPU cannot start smaller groups as fast as they copy. */
    private static final int ITEMS_PER_GROUP = 256;

    /** Runs {@code count} teams, in any order, which on a GPU have up to {@code threads} threads. */
    static void launch(int count, int threads, Consumer<Team> body) {
        if (Jit.isCompiling() && !Jit.isInThread()) {
            Group.launch(
                    count,
                    Jit.threads(threads),
                    group -> body.accept(new Team(group.index(), group.thread(), group.size(), true)));
        } else {
            forEach(count, index -> body.accept(new Team(index, 0, 1, false)));
        }
    }

    /** Calls {@code body} with each index below {@code count}, in any order. */
    static void forEach(int count, IntConsumer body) {
        if (!Jit.isCompiling()) {
            Launches.forEach(count, body);
        } else if (Jit.isInThread()) {
            for (int index = 0; index < count; index++) {
                body.accept(index);
            }
        } else {
            Group.launch(Math.ceilDiv(count, ITEMS_PER_GROUP), ITEMS_PER_GROUP, group -> {
                int index = group.index() * ITEMS_PER_GROUP + group.thread();
                if (index < count) {
                    body.accept(index);
                }
            });
        }
    }

    /** As {@link #forEach}, but up to {@code few} indices stay with the caller, whose code then needs no launch. */
    static void forEachOf(int count, int few, IntConsumer body) {
        if (Jit.isInThread() || count <= few) {
            for (int index = 0; index < count; index++) {
                body.accept(index);
            }
        } else {
            forEach(count, body);
        }
    }

    /** Deals the indices below {@code count} to the team's threads, and then waits for all of them. */
    void share(int count, IntConsumer body) {
        deal(count, body);
        sync();
    }

    /** As {@link #share}, but does not wait. */
    void deal(int count, IntConsumer body) {
        if (Jit.isConstant(count)) {
            // The compiler can count these rounds, and so unroll them.
            for (int round = 0; round < (count + size - 1) / size; round++) {
                if (round * size + thread < count) {
                    body.accept(round * size + thread);
                }
            }
        } else {
            for (int index = thread; index < count; index += size) {
                body.accept(index);
            }
        }
    }

    void sync() {
        if (isGroup) {
            Intrinsics.globalBarrier();
        }
    }

    /** Adds one to an element that other threads of the team may be counting in too, and returns what it was. */
    int count(int[] counts, int index) {
        return size == 1 ? counts[index]++ : Atomics.getAndAdd(counts, index, 1);
    }

    /** Returns the greatest of the threads' values. They must meet at a barrier before the next call. */
    long max(long value) {
        if (size == 1) {
            return value;
        }
        long[] partial = longs(Lanes.COUNT);
        long greatest = Reductions.overSubgroup(Reductions.MAX, false, value);
        if (Lanes.lane() == 0) {
            partial[thread / Lanes.COUNT] = greatest;
        }
        sync();
        return Reductions.overSubgroup(
                Reductions.MAX, false, partial[Math.min(Lanes.lane(), (size - 1) / Lanes.COUNT)]);
    }

    /** Returns room for the bits of {@code length} elements, of 64 bits if {@code isWide} and otherwise of 32. */
    Column bits(boolean isWide, int length) {
        return isWide ? Column.of(longs(length)) : Column.of(ints(length));
    }

    int[] ints(int length) {
        return isGroup ? Intrinsics.sharedInts(length) : new int[length];
    }

    long[] longs(int length) {
        return isGroup ? Intrinsics.sharedLongs(length) : new long[length];
    }

    float[] floats(int length) {
        return isGroup ? Intrinsics.sharedFloats(length) : new float[length];
    }

    double[] doubles(int length) {
        return isGroup ? Intrinsics.sharedDoubles(length) : new double[length];
    }
}
