package dev.updraft.algorithms;

import java.util.function.LongBinaryOperator;

/**
 * Scans by reducing and then scanning, in one association that every device and form keeps.
 *
 * <p>The elements are cut into runs of 16, each of which is folded from the left. The runs' totals are the next level,
 * and are scanned in the same way. A result is what comes before its run, joined with the fold of its run so far. A team
 * takes three levels of that tree at once, in its local memory.
 *
 * @param operator joins the bits of two elements
 * @param isExclusive whether a result leaves out its own element
 * @param identity the first result of an exclusive scan
 */
record Scanner(LongBinaryOperator operator, boolean isExclusive, long identity) {
    private static final int RUN_BITS = 4;
    static final int RUN = 1 << RUN_BITS;
    private static final int LEVELS = Integer.SIZE / RUN_BITS;
    private static final int TILE_LEVELS = 3;
    static final int TILE = 1 << (TILE_LEVELS * RUN_BITS);
    static final int THREADS = TILE / RUN;

    static Scanner inclusive(LongBinaryOperator operator) {
        return new Scanner(operator, false, 0);
    }

    void scan(Column in, Column out) {
        out.requireLength("out", in.length());
        if (in.isOneThreads()) {
            inOrder(in, out);
            return;
        }
        Column tiles = totalsFor(in);
        Column top = totalsFor(tiles);
        if (tiles.length() > 1) {
            var before = new Scanner(operator, true, 0);
            reduce(in, tiles);
            if (top.length() > 1) {
                reduce(tiles, top);
                before.sweep(top, top, top);
            }
            before.sweep(tiles, top, tiles);
        }
        sweep(in, tiles, out);
    }

    private static Column totalsFor(Column items) {
        return Column.scratch(items.type(), Math.ceilDiv(items.capacity(), TILE))
                .slice(0, Math.ceilDiv(items.length(), TILE));
    }

    private void reduce(Column in, Column totals) {
        Team.launch(totals.length(), THREADS, team -> {
            Column tree = climb(team, in);
            team.deal(1, only -> totals.set(team.index(), tree.get(node(TILE_LEVELS, 0))));
        });
    }

    /** Scans each tile, given what comes before it. The first tile does not look at that. */
    private void sweep(Column in, Column beforeTiles, Column out) {
        Team.launch(Math.ceilDiv(in.length(), TILE), THREADS, team -> {
            Column tree = climb(team, in);
            int first = team.index() * TILE;
            team.share(
                    Math.min(team.index(), 1), only -> tree.set(node(TILE_LEVELS, 0), beforeTiles.get(team.index())));
            for (int above = TILE_LEVELS; above > 0; above--) {
                int level = above - 1;
                int items = items(team, in, level);
                team.share(items(team, in, above), run -> descend(tree, level, run, items, first + run == 0));
            }
            team.deal(TILE, i -> {
                if (i < in.length() - first) {
                    out.set(first + i, tree.get(node(0, i)));
                }
            });
        });
    }

    /** Returns where a tile's tree has an item. The gap after each run keeps the threads in different banks. */
    private static int node(int level, int index) {
        // A level starts at its own length, which keeps it clear of the others, and the longest follows them.
        int place = Math.min(TILE >> (level * RUN_BITS), 2 * THREADS) + index;
        return place + (place >> RUN_BITS);
    }

    private static int items(Team team, Column in, int level) {
        return ((Math.min(TILE, in.length() - team.index() * TILE) - 1) >> (level * RUN_BITS)) + 1;
    }

    /** Returns the tree of a team's tile, in which each item is the fold of a run of the level below. */
    private Column climb(Team team, Column in) {
        Column tree = team.bits(in.isWide(), node(0, TILE));
        int last = items(team, in, 0) - 1;
        team.share(TILE, i -> tree.set(node(0, i), in.get(team.index() * TILE + Math.min(i, last))));
        for (int below = 0; below < TILE_LEVELS; below++) {
            int level = below;
            int items = items(team, in, level);
            team.share(items(team, in, level + 1), run -> {
                int at = node(level, run * RUN);
                long fold = tree.get(at);
                for (int i = 1; i < Math.min(RUN, items - run * RUN); i++) {
                    fold = operator.applyAsLong(fold, tree.get(at + i));
                }
                tree.set(node(level + 1, run), fold);
            });
        }
        return tree;
    }

    /** Replaces each item of a run by what comes before it, or on the lowest level by its result. */
    private void descend(Column tree, int level, int run, int items, boolean isFirst) {
        int at = node(level, run * RUN);
        long carry = isFirst ? identity : tree.get(node(level + 1, run));
        long previous = carry;
        long fold = 0;
        for (int i = 0; i < Math.min(RUN, items - run * RUN); i++) {
            fold = i == 0 ? tree.get(at) : operator.applyAsLong(fold, tree.get(at + i));
            long result = isFirst ? fold : operator.applyAsLong(carry, fold);
            tree.set(at + i, isExclusive || level > 0 ? previous : result);
            previous = result;
        }
    }

    /** The same association on one thread, which keeps for each level the fold of its open run and what comes before. */
    private void inOrder(Column in, Column out) {
        Column folds = in.registers(LEVELS);
        Column carries = in.registers(LEVELS);
        long previous = identity;
        for (int i = 0; i < in.length(); i++) {
            long item = in.get(i);
            long result;
            int level = 0;
            for (int index = i; ; level++, index >>= RUN_BITS) {
                item = index % RUN == 0 ? item : operator.applyAsLong(folds.get(level), item);
                folds.set(level, item);
                result = index < RUN ? item : operator.applyAsLong(carries.get(level), item);
                if (level == 0) {
                    out.set(i, isExclusive ? previous : result);
                }
                if (index % RUN != RUN - 1) {
                    break;
                }
            }
            // The runs that have just ended are all followed by runs with this before them.
            for (int ended = 0; ended < level; ended++) {
                carries.set(ended, result);
            }
            previous = result;
        }
    }
}
