package dev.updraft.algorithms;

/** Batcher's bitonic sort of keys in a team's local memory. Each key may have a tag, which breaks ties. */
final class TeamSort {
    static final int CAPACITY = 2048;

    /** A thread takes the slots whose numbers differ in this many bits, and so does as many steps in its registers. */
    private static final int STEPS = 3;

    private static final int HELD = 1 << STEPS;
    private static final int THREADS = CAPACITY / HELD;

    private final Team team;
    private final Column keys;
    private final int[] tags;
    private final boolean hasTags;

    /** For keys of 64 bits if {@code isWide}, and otherwise of 32. */
    TeamSort(Team team, boolean isWide, boolean hasTags) {
        this.team = team;
        this.hasTags = hasTags;
        keys = team.bits(isWide, CAPACITY);
        tags = team.ints(hasTags ? CAPACITY : 1);
    }

    /** Sorts each row of up to {@link #CAPACITY} records. A team takes as many rows as it has room for. */
    static void rows(Records records, int rowLength) {
        int width = ceilingPowerOfTwo(rowLength);
        int rows = records.length() / rowLength;
        int each = CAPACITY / width;
        Order order = records.order();
        Column values = records.values();
        boolean isWide = records.keys().isWide() || (values != null && values.isWide());
        Team.launch(Math.ceilDiv(rows, each), THREADS, team -> {
            TeamSort sort = new TeamSort(team, isWide, values != null);
            int first = team.index() * each;
            int slots = Math.min(each, rows - first) * width;
            team.share(slots, slot -> {
                int at = place(slot, first, width, rowLength);
                if (at < 0) {
                    sort.clear(slot);
                } else {
                    sort.put(slot, order.key(records.keys().get(at)), at);
                }
            });
            sort.sort(slots, width);
            if (values == null) {
                team.deal(slots, slot -> {
                    int at = place(slot, first, width, rowLength);
                    if (at >= 0) {
                        records.keys().set(at, order.raw(sort.key(slot)));
                    }
                });
            } else {
                sort.permute(records.keys(), slots, first, width, rowLength);
                sort.permute(values, slots, first, width, rowLength);
            }
        });
    }

    /** Returns the index of the element that a slot stands for, or -1 if it only pads its row. */
    private static int place(int slot, int firstRow, int width, int rowLength) {
        int column = slot & (width - 1);
        return column < rowLength
                ? (firstRow + (slot >> Integer.numberOfTrailingZeros(width))) * rowLength + column
                : -1;
    }

    /** Puts the elements in the order of the tags. They pass through the memory of the keys. */
    private void permute(Column column, int slots, int firstRow, int width, int rowLength) {
        team.share(slots, slot -> keys.set(swizzled(slot), isClear(slot) ? 0 : column.get(tag(slot))));
        team.share(slots, slot -> {
            if (!isClear(slot)) {
                column.set(place(slot, firstRow, width, rowLength), key(slot));
            }
        });
    }

    static int ceilingPowerOfTwo(int n) {
        return 1 << (Integer.SIZE - Integer.numberOfLeadingZeros(n - 1));
    }

    /** Returns where a slot lies, such that the threads of a subgroup meet in no bank. It distributes over XOR. */
    private static int swizzled(int slot) {
        return slot ^ ((slot >> STEPS) & (Integer.SIZE - 1));
    }

    void put(int slot, long key, int tag) {
        store(swizzled(slot), key, tag);
    }

    private void store(int at, long key, int tag) {
        keys.set(at, key);
        if (hasTags) {
            tags[at] = tag;
        }
    }

    /** Makes a slot sort after all others. */
    void clear(int slot) {
        put(slot, keys.isWide() ? Long.MAX_VALUE : Integer.MAX_VALUE, Integer.MAX_VALUE);
    }

    private boolean isClear(int slot) {
        return tag(slot) == Integer.MAX_VALUE;
    }

    private long key(int slot) {
        return keys.get(swizzled(slot));
    }

    int tag(int slot) {
        return tags[swizzled(slot)];
    }

    /** Tells whether a key and its tag belong before those in a slot. */
    boolean precedes(long key, int tag, int slot) {
        return precedes(key, tag, key(slot), tag(slot));
    }

    @SuppressWarnings("ShortCircuitBoolean") // A branch would cost more than the comparisons.
    private static boolean precedes(long key, int tag, long otherKey, int otherTag) {
        return key < otherKey | (key == otherKey & tag < otherTag);
    }

    /** Sorts each run of {@code width} slots, a power of two, among the first {@code slots}. */
    void sort(int slots, int width) {
        int levels = Integer.numberOfTrailingZeros(width);
        // One loop serves all passes, so that the code stays small.
        for (int level = 0, step = 0; level < levels; ) {
            int high = step;
            int low = Math.min(step - step % STEPS, Integer.numberOfTrailingZeros(THREADS));
            int mirror = step == level ? (1 << level) - 1 : 0;
            team.share((((slots - 1) >> (low + STEPS)) + 1) << low, item -> pass(item, low, high, mirror));
            step = low == 0 ? ++level : low - 1;
        }
    }

    /**
     * Does the steps for the bits from {@code high} down to {@code low}. A level starts with two rising runs, and reads
     * the second backwards. It then stays backwards in the bits below, so that a thread writes only what it has read.
     */
    private void pass(int item, int low, int high, int mirror) {
        int below = (1 << low) - 1;
        int first = swizzled((item & ~below) << STEPS | (item & below));
        int[] from = places(first, low, high, mirror);
        int[] to = places(first, low, high, mirror & below);
        Column held = keys.registers(HELD);
        int[] heldTags = new int[HELD];
        for (int i = 0; Jit.constant(i) < HELD; i++) {
            held.set(i, keys.get(from[i]));
            heldTags[i] = hasTags ? tags[from[i]] : 0;
        }
        for (int bit = STEPS - 1; Jit.constant(bit) >= 0; bit--) {
            if (low + bit <= high) {
                for (int i = 0; Jit.constant(i) < HELD; i++) {
                    if ((i >> bit & 1) == 0) {
                        order(held, heldTags, i, i + (1 << bit));
                    }
                }
            }
        }
        for (int i = 0; Jit.constant(i) < HELD; i++) {
            store(to[i], held.get(i), heldTags[i]);
        }
    }

    /** Returns where a thread's slots lie. Those with the bit {@code high} have the bits of {@code mirror} flipped. */
    private static int[] places(int first, int low, int high, int mirror) {
        int[] places = new int[HELD];
        places[0] = first;
        for (int i = 1; Jit.constant(i) < HELD; i++) {
            int bit = low + Integer.numberOfTrailingZeros(i);
            places[i] = places[i & (i - 1)] ^ swizzled((1 << bit) | (bit == high ? mirror : 0));
        }
        return places;
    }

    private void order(Column held, int[] heldTags, int i, int j) {
        long firstKey = held.get(i);
        long secondKey = held.get(j);
        int firstTag = heldTags[i];
        int secondTag = heldTags[j];
        boolean swaps = precedes(secondKey, secondTag, firstKey, firstTag);
        held.set(i, swaps ? secondKey : firstKey);
        held.set(j, swaps ? firstKey : secondKey);
        heldTags[i] = swaps ? secondTag : firstTag;
        heldTags[j] = swaps ? firstTag : secondTag;
    }
}
