package dev.updraft.algorithms;

/** Batcher's bitonic sort of keys in a team's local memory. Each key has a tag, which breaks ties. */
final class TeamSort {
    static final int CAPACITY = 2048;
    static final int THREADS = CAPACITY / 2;

    private final Team team;
    private final long[] keys;
    private final int[] tags;

    TeamSort(Team team) {
        this.team = team;
        keys = team.longs(CAPACITY);
        tags = team.ints(CAPACITY);
    }

    /** Sorts each row of up to {@link #CAPACITY} records. A team takes as many rows as it has room for. */
    static void rows(Records records, int rowLength) {
        int width = ceilingPowerOfTwo(rowLength);
        int rows = records.length() / rowLength;
        int each = CAPACITY / width;
        Team.launch(Math.ceilDiv(rows, each), THREADS, team -> {
            TeamSort sort = new TeamSort(team);
            int first = team.index() * each;
            int slots = Math.min(each, rows - first) * width;
            team.share(slots, slot -> {
                int at = place(slot, first, width, rowLength);
                if (at < 0) {
                    sort.clear(slot);
                } else {
                    sort.put(slot, records.order().key(records.keys().get(at)), at);
                }
            });
            sort.sort(slots, width);
            sort.permute(records.keys(), slots, first, width, rowLength);
            Column values = records.values();
            if (values != null) {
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
        team.share(slots, slot -> keys[slot] = isClear(slot) ? 0 : column.get(tags[slot]));
        team.share(slots, slot -> {
            if (!isClear(slot)) {
                column.set(place(slot, firstRow, width, rowLength), keys[slot]);
            }
        });
    }

    static int ceilingPowerOfTwo(int n) {
        return 1 << (Integer.SIZE - Integer.numberOfLeadingZeros(n - 1));
    }

    void put(int slot, long key, int tag) {
        keys[slot] = key;
        tags[slot] = tag;
    }

    /** Makes a slot sort after all others. */
    void clear(int slot) {
        put(slot, Long.MAX_VALUE, Integer.MAX_VALUE);
    }

    boolean isClear(int slot) {
        return tags[slot] == Integer.MAX_VALUE;
    }

    int tag(int slot) {
        return tags[slot];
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
        long lowKey = keys[low];
        long highKey = keys[high];
        int lowTag = tags[low];
        int highTag = tags[high];
        if (highKey < lowKey || (highKey == lowKey && highTag < lowTag)) {
            put(low, highKey, highTag);
            put(high, lowKey, lowTag);
        }
    }
}
