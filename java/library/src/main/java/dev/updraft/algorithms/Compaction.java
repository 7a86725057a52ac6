package dev.updraft.algorithms;

import static dev.updraft.algorithms.Scanner.RUN;
import static dev.updraft.algorithms.Scanner.THREADS;
import static dev.updraft.algorithms.Scanner.TILE;

import java.util.function.IntPredicate;

/**
 * Copies the elements that pass a test to the start of another array, in order.
 *
 * @param in the elements
 * @param masks for each run of elements, a bit for each that passes
 * @param starts for each run, first how many pass and then how many pass before it. After the last comes their total.
 */
record Compaction(Column in, Column masks, Column starts) {
    /** Copies the elements whose indices pass {@code keeps}, and returns their number. */
    static int run(Column in, Column out, IntPredicate keeps) {
        in.requireApart("in", out, "out");
        if (in.isOneThreads()) {
            return inOrder(in, out, keeps);
        }
        int runs = Math.ceilDiv(in.length(), RUN);
        int room = Math.ceilDiv(in.capacity(), RUN) + 1;
        Column starts = Column.scratch('I', room).slice(0, runs + 1);
        var compaction = new Compaction(in, Column.scratch('C', room), starts);
        starts.set(runs, 0);
        Team.launch(Math.ceilDiv(in.length(), TILE), THREADS, team -> compaction.test(team, keeps));
        new Scanner((a, b) -> a + b, true, 0).scan(starts, starts);
        int kept = starts.getInt(runs);
        requireRoom(out, kept);
        Team.launch(Math.ceilDiv(in.length(), TILE), THREADS, team -> compaction.copy(team, out));
        return kept;
    }

    private static int inOrder(Column in, Column out, IntPredicate keeps) {
        if (out.length() < in.length()) {
            int kept = 0;
            for (int i = 0; i < in.length(); i++) {
                kept += keeps.test(i) ? 1 : 0;
            }
            requireRoom(out, kept);
        }
        int next = 0;
        for (int i = 0; i < in.length() && next < out.length(); i++) {
            if (keeps.test(i)) {
                out.set(next++, in.get(i));
            }
        }
        return next;
    }

    private static void requireRoom(Column out, int kept) {
        if (kept > out.length()) {
            throw new IllegalArgumentException("out has " + out.length() + " elements, but " + kept + " are kept");
        }
    }

    /** Returns the place of the last element in a team's tile. Reading it again for the rest keeps branches from the loads. */
    private int last(Team team) {
        return Math.min(TILE, in.length() - team.index() * TILE) - 1;
    }

    private void test(Team team, IntPredicate keeps) {
        int[] passes = team.ints(TILE + THREADS);
        int last = last(team);
        team.share(TILE, i -> passes[i + i / RUN] = keeps.test(team.index() * TILE + Math.min(i, last)) ? 1 : 0);
        team.deal(last / RUN + 1, run -> {
            int mask = 0;
            for (int i = 0; Jit.constant(i) < RUN; i++) {
                mask |= passes[run * (RUN + 1) + i] << i;
            }
            mask &= (2 << Math.min(last - run * RUN, RUN - 1)) - 1;
            masks.set(team.index() * THREADS + run, mask);
            starts.set(team.index() * THREADS + run, Integer.bitCount(mask));
        });
    }

    private void copy(Team team, Column out) {
        Column held = team.bits(in.isWide(), TILE);
        int[] ownMasks = team.ints(THREADS);
        int[] ownStarts = team.ints(THREADS);
        int last = last(team);
        team.deal(THREADS, run -> {
            int at = team.index() * THREADS + Math.min(run, last / RUN);
            int mask = masks.getChar(at);
            ownMasks[run] = run <= last / RUN ? mask : 0;
            ownStarts[run] = starts.getInt(at);
        });
        team.share(TILE, i -> held.set(i, in.get(team.index() * TILE + Math.min(i, last))));
        team.deal(TILE, i -> {
            int mask = ownMasks[i / RUN];
            int bit = 1 << (i % RUN);
            if ((mask & bit) != 0) {
                out.set(ownStarts[i / RUN] + Integer.bitCount(mask & (bit - 1)), held.get(i));
            }
        });
    }
}
