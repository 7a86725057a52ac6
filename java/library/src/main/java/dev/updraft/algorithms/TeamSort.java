package dev.updraft.algorithms;

/** Batcher's bitonic sort of keys in a team's local memory. Each key may have a tag, which breaks ties. */
final class TeamSort {
    static final int CAPACITY = 2048;
    static final int THREADS = CAPACITY / 2;

    private final Team team;
    private final Column keys;
    private final int[] tags;
    private final boolean hasTags;

    /** For keys of 64 bits if {@code isWide}, and otherwise of 32. */
    TeamSort(Team team, boolean isWide, boolean hasTags) {
        this.team = team;
        this.hasTags = hasTags;
        keys = isWide ? Column.of(team.longs(CAPACITY)) : Column.of(team.ints(CAPACITY));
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
                        records.keys().set(at, order.raw(sort.keys.get(slot)));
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
        team.share(slots, slot -> keys.set(slot, isClear(slot) ? 0 : column.get(tags[slot])));
        team.share(slots, slot -> {
            if (!isClear(slot)) {
                column.set(place(slot, firstRow, width, rowLength), keys.get(slot));
            }
        });
    }

    static int ceilingPowerOfTwo(int n) {
        return 1 << (Integer.SIZE - Integer.numberOfLeadingZeros(n - 1));
    }

    void put(int slot, long key, int tag) {
        keys.set(slot, key);
        if (hasTags) {
            tags[slot] = tag;
        }
    }

    /** Makes a slot sort after all others. */
    void clear(int slot) {
        put(slot, keys.isWide() ? Long.MAX_VALUE : Integer.MAX_VALUE, Integer.MAX_VALUE);
    }

    private boolean isClear(int slot) {
        return tags[slot] == Integer.MAX_VALUE;
    }

    int tag(int slot) {
        return hasTags ? tags[slot] : 0;
    }

    /** Tells whether a key and its tag belong before those in a slot. */
    boolean precedes(long key, int tag, int slot) {
        long otherKey = keys.get(slot);
        int otherTag = tag(slot);
        return key < otherKey || (key == otherKey && tag < otherTag);
    }

    /** Sorts each run of {@code width} slots, a power of two, among the first {@code slots}. */
    void sort(int slots, int width) {
        int levels = Integer.numberOfTrailingZeros(width);
        // One loop serves all rounds, so that the code stays small.
        for (int level = 0, step = 0; level < levels; ) {
            int gap = 1 << step;
            int mask = step == level ? 2 * gap - 1 : gap;
            team.share(slots / 2, pair -> order(2 * pair - (pair & (gap - 1)), mask));
            step = step == 0 ? ++level : step - 1;
        }
    }

    private void order(int low, int mask) {
        int high = low ^ mask;
        long lowKey = keys.get(low);
        long highKey = keys.get(high);
        int lowTag = tag(low);
        int highTag = tag(high);
        if (precedes(highKey, highTag, low)) {
            put(low, highKey, highTag);
            put(high, lowKey, lowTag);
        }
    }
}
