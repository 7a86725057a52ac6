package dev.updraft.algorithms;

import static dev.updraft.algorithms.Order.DIGITS;
import static dev.updraft.algorithms.Order.DIGIT_BITS;

import dev.updraft.Atomics;
import dev.updraft.Group;
import dev.updraft.Scratch;
import dev.updraft.subgroup.Lanes;

/**
 * A radix sort for a GPU, after Adinets and Merrill's Onesweep (2022).
 *
 * <p>One kernel counts the digits of all places. A pass then reads and writes each record once: a work-group sorts a
 * tile in local memory, and learns where each digit's records go by Merrill and Garland's decoupled look-back. The
 * records may be several rows of one length, each with its own tiles and counts.
 */
final class Onesweep {
    /** A thread looks after one digit. */
    private static final int THREADS = DIGITS;

    private static final int SUBGROUPS = THREADS / Lanes.COUNT;
    private static final int MOST_ITEMS = 24;
    private static final int BYTES_PER_THREAD = 128;

    /** The keys that a thread counts at a time. With more, too few groups fit on a compute unit. */
    private static final int COUNTED = 8;

    private final Order order;
    private final int rows;
    private final int length;
    private final int items;
    private final int tilesPerRow;
    private final int tiles;

    /** For each row and place, where each digit's records start. After those comes the next tile of each pass. */
    private final int[] starts;

    /**
     * For each tile and digit: 0 until anything is known, then the complement of the tile's own count, and at last one
     * more than where its records end. A pass uses one half, and clears the other for the next.
     */
    private final int[] status;

    static void sort(Records records) {
        sort(records, 1, records.length(), records.keys().capacity());
    }

    /** Sorts each row on its own. Its {@code length} is at most {@code capacity}, which can size a scratch array. */
    static void sort(Records records, int rows, int length, int capacity) {
        Records other = records.twin();
        var sweep = new Onesweep(records, rows, length, capacity);
        int places = records.order().places();
        for (int place = 0; place < places; place += 2) {
            sweep.pass(records, other, place);
            if (places == 1) {
                Team.forEach(records.length(), i -> records.set(i, other.keys().get(i), other.value(i)));
            } else {
                sweep.pass(other, records, place + 1);
            }
        }
    }

    private Onesweep(Records records, int rows, int length, int capacity) {
        this.rows = rows;
        this.length = length;
        order = records.order();
        items = Math.min(MOST_ITEMS, BYTES_PER_THREAD / records.bytes());
        tilesPerRow = Math.ceilDiv(length, items * THREADS);
        tiles = rows * tilesPerRow;
        starts = Scratch.ints(startsOf(rows, 0) + order.places());
        status = Scratch.ints(rows * Math.ceilDiv(capacity, items * THREADS) * 2 * DIGITS);
        Column.of(starts).fill(0);
        count(records.keys());
        Group.launch(rows * order.places(), THREADS, group -> {
            int at = group.index() * DIGITS + group.thread();
            starts[at] = sumBefore(group, starts[at]);
        });
    }

    private int startsOf(int row, int place) {
        return (row * order.places() + place) * DIGITS;
    }

    /** Returns the row of a piece of work, of which each row has {@code pieces}. One row needs no division. */
    private int rowOf(int piece, int pieces) {
        return rows == 1 ? 0 : piece / Math.max(pieces, 1);
    }

    private void count(Column keys) {
        // Eight tiles stay within what a tally can count.
        int each = Math.clamp(tiles / 1024, 1, 8);
        int groups = Math.ceilDiv(tilesPerRow, each);
        Group.launch(rows * groups, THREADS, group -> {
            int row = rowOf(group.index(), groups);
            int first = (group.index() - row * groups) * each;
            var tally = new Tally(group, order);
            for (int tile = first, end = Math.min(first + each, tilesPerRow); tile < end; tile++) {
                status[(row * tilesPerRow + tile) * DIGITS + group.thread()] = 0;
            }
            int start = first * items * THREADS;
            int size = Math.min(each * items * THREADS, length - start);
            for (int done = 0; done < size; done += COUNTED * THREADS) {
                Column rest = keys.slice(row * length + start + done, size - done);
                Column held =
                        rest.read(group.thread(), THREADS, COUNTED, rest.length() >= COUNTED * THREADS, order.last());
                for (int i = 0; Jit.constant(i) < COUNTED; i++) {
                    tally.add(held.get(i));
                }
            }
            group.barrier();
            for (int place = 0; place < order.places(); place++) {
                Atomics.getAndAdd(starts, startsOf(row, place) + group.thread(), tally.total(place, group.thread()));
            }
        });
    }

    /** Sorts stably by one digit. */
    private void pass(Records from, Records to, int place) {
        Group.launch(tiles, THREADS, group -> {
            int thread = group.thread();
            int[] counts = group.localInts(SUBGROUPS * DIGITS);
            for (int subgroup = 0; subgroup < SUBGROUPS; subgroup++) {
                counts[subgroup * DIGITS + thread] = 0;
            }
            int tile = nextTile(group, place);
            int row = rowOf(tile, tilesPerRow);
            int inRow = tile - row * tilesPerRow;
            int own = group.subgroupIndex() * DIGITS;

            // A row's last tile is padded with keys that sort last, and that are never written.
            Column keys = read(group, from.keys(), row, inRow, order.last());
            int[] slots = new int[items];
            for (int i = 0; Jit.constant(i) < items; i++) {
                int digit = order.digit(keys.get(i), place);
                slots[i] = (rank(counts, own, digit) << DIGIT_BITS) | digit;
            }
            group.barrier();

            int total = 0;
            for (int subgroup = 0; subgroup < SUBGROUPS; subgroup++) {
                total += counts[subgroup * DIGITS + thread];
            }
            int half = (place & 1) * tiles;
            Atomics.getAndSet(status, (half + tile) * DIGITS + thread, ~total);
            status[(tiles - half + tile) * DIGITS + thread] = 0;
            int firstSlot = sumBefore(group, total);
            for (int subgroup = 0, next = firstSlot; subgroup < SUBGROUPS; subgroup++) {
                int count = counts[subgroup * DIGITS + thread];
                counts[subgroup * DIGITS + thread] = next;
                next += count;
            }
            group.barrier();

            for (int i = 0; Jit.constant(i) < items; i++) {
                slots[i] = counts[own + (slots[i] & (DIGITS - 1))] + (slots[i] >> DIGIT_BITS);
            }
            Column sortedKeys = arrange(group, keys, slots);
            Column values = from.values();
            Column sortedValues = values == null ? null : arrange(group, read(group, values, row, inRow, 0), slots);
            int[] shifts = group.localInts(DIGITS);
            shifts[thread] = lookBack(half + row * tilesPerRow, inRow, startsOf(row, place), thread, total) - firstSlot;
            group.barrier();
            write(new Records(sortedKeys, sortedValues), shifts, to.slice(row * length, length), place, thread);
        });
    }

    /** Tiles are taken in the order in which groups start, so no group waits for one that is not running. */
    private int nextTile(Group group, int place) {
        int[] taken = group.localInts(1);
        if (group.thread() == 0) {
            taken[0] = Atomics.getAndAdd(starts, startsOf(rows, 0) + place, 1);
        }
        group.barrier();
        return taken[0];
    }

    /** Each subgroup reads a run of the tile, so that its lanes meet the elements in their order. */
    private Column read(Group group, Column column, int row, int tile, long padding) {
        int first = tile * items * THREADS;
        Column rest = column.slice(row * length + first, length - first);
        int own = group.subgroupIndex() * items * Lanes.COUNT + group.subgroupLane();
        return rest.read(own, Lanes.COUNT, items, rest.length() >= items * THREADS, padding);
    }

    /** Counts a digit, and returns how many like it the subgroup has met before this lane's. */
    private static int rank(int[] counts, int first, int digit) {
        int peers = -1;
        for (int bit = 0; Jit.constant(bit) < DIGIT_BITS; bit++) {
            int atSign = digit << (Integer.SIZE - 1 - bit);
            peers &= ~(Lanes.ballot(atSign < 0) ^ (atSign >> (Integer.SIZE - 1)));
        }
        int leader = Integer.SIZE - 1 - Integer.numberOfLeadingZeros(peers);
        int below = Integer.bitCount(peers & ((1 << Lanes.lane()) - 1));
        int before = Lanes.lane() == leader ? Atomics.getAndAdd(counts, first + digit, below + 1) : 0;
        return Lanes.shuffle(before, leader) + below;
    }

    /** Returns the sum of the values of the group's lower threads. */
    private static int sumBefore(Group group, int value) {
        int[] totals = group.localInts(SUBGROUPS);
        int before = group.subgroupPrefixSum(value);
        if (group.subgroupLane() == Lanes.COUNT - 1) {
            totals[group.subgroupIndex()] = before + value;
        }
        group.barrier();
        for (int subgroup = 0; subgroup < SUBGROUPS; subgroup++) {
            int total = totals[subgroup];
            before += subgroup < group.subgroupIndex() ? total : 0;
        }
        return before;
    }

    private Column arrange(Group group, Column held, int[] slots) {
        Column shared = held.isWide()
                ? Column.of(group.localLongs(items * THREADS))
                : Column.of(group.localInts(items * THREADS));
        for (int i = 0; Jit.constant(i) < items; i++) {
            shared.set(slots[i], held.get(i));
        }
        return shared;
    }

    /** Returns where a tile's records with this digit start in their row, and tells later tiles where they end. */
    private int lookBack(int firstTile, int tile, int firstStart, int digit, int count) {
        int before = 0;
        int earlier = tile - 1;
        int found = 0;
        while (earlier >= 0 && found <= 0) {
            found = Atomics.getAndOr(status, (firstTile + earlier) * DIGITS + digit, 0);
            before += found > 0 ? found - 1 : found < 0 ? ~found : 0;
            earlier -= found < 0 ? 1 : 0;
        }
        before += found > 0 ? 0 : starts[firstStart + digit];
        Atomics.getAndSet(status, (firstTile + tile) * DIGITS + digit, before + count + 1);
        return before;
    }

    private void write(Records sorted, int[] shifts, Records to, int place, int thread) {
        for (int i = 0; Jit.constant(i) < items; i++) {
            int slot = i * THREADS + thread;
            long raw = sorted.keys().get(slot);
            long value = sorted.value(slot);
            int target = shifts[order.digit(raw, place)] + slot;
            // The padding comes after all records, and its place may overflow.
            if (target + Integer.MIN_VALUE < length + Integer.MIN_VALUE) {
                to.set(target, raw, value);
            }
        }
    }
}
