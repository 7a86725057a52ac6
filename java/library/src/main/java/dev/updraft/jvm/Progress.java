package dev.updraft.jvm;

import java.util.Arrays;

/**
 * How far a work-item has got in its kernel. For each call that it is in, outermost first, this holds the position and
 * trip of each loop around the call, and then the call's own position. Lanes meet where their progress is equal, and
 * those that are furthest behind go first, so they come together wherever the program lets them.
 *
 * <p>The static methods act on the current item. The copies that {@link Tracker} writes call them.
 */
final class Progress implements Comparable<Progress> {
    private int[] steps = new int[8];
    private int depth;
    private boolean isExact;

    /** Returns the number of steps that the callers of a method have added. */
    static int depth() {
        return WorkItem.current().progress.depth;
    }

    /** Sets a step, and drops all that follow it. */
    static void set(int index, int step) {
        Progress progress = WorkItem.current().progress;
        progress.depth = index;
        progress.push(step);
    }

    /** Notes whether the item is in a subgroup operation that a copy called, so that its progress tells all. */
    static void setExact(boolean exact) {
        WorkItem.current().progress.isExact = exact;
    }

    boolean isExact() {
        return isExact;
    }

    void reset() {
        depth = 0;
        isExact = false;
    }

    void push(int step) {
        if (depth == steps.length) {
            steps = Arrays.copyOf(steps, 2 * depth);
        }
        steps[depth++] = step;
    }

    void pop() {
        depth--;
    }

    @Override
    public int compareTo(Progress other) {
        return Arrays.compare(steps, 0, depth, other.steps, 0, other.depth);
    }
}
