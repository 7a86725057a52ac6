package dev.updraft.algorithms;

import static dev.updraft.algorithms.Order.DIGITS;

import dev.updraft.Atomics;
import dev.updraft.Group;

/**
 * How often a work-group has met each digit in each place, for fewer than 2^16 keys.
 *
 * <p>Threads that count in the same bank of local memory must take turns. So each count has several copies in
 * neighbouring banks, and two places share a word to make room for them.
 */
final class Tally {
    private static final int MOST_COPIES = 16;
    private static final int MOST_WORDS = 1 << 13;

    private final Order order;
    private final int copies;
    private final int own;
    private final int[] words;

    /** Starts all counts at zero. Every thread of the group must call this. */
    Tally(Group group, Order order) {
        this.order = order;
        int counts = Math.ceilDiv(order.places(), 2) * DIGITS;
        copies = Math.min(MOST_COPIES, MOST_WORDS / counts);
        own = group.thread() & (copies - 1);
        words = group.localInts(counts * copies);
        for (int round = 0; round < words.length / group.size(); round++) {
            words[round * group.size() + group.thread()] = 0;
        }
        group.barrier();
    }

    void add(long raw) {
        for (int place = 0; Jit.constant(place) < order.places(); place++) {
            Atomics.getAndAdd(words, first(place, order.digit(raw, place)) + own, 1 << shift(place));
        }
    }

    /** The group must have met at a barrier since it last added a key. */
    int total(int place, int digit) {
        int sum = 0;
        for (int copy = 0; copy < copies; copy++) {
            sum += words[first(place, digit) + (copy ^ own)];
        }
        return (char) (sum >>> shift(place));
    }

    private int first(int place, int digit) {
        return (place / 2 * DIGITS + digit) * copies;
    }

    private static int shift(int place) {
        return place % 2 * Character.SIZE;
    }
}
