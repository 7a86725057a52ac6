package dev.updraft.algorithms;

import java.util.function.IntUnaryOperator;

/**
 * The k greatest of the elements of a row that a team has been offered, in its local memory.
 *
 * <p>An element only takes a slot if it beats the k-th leader. Few do once there are leaders, so few sorts are needed.
 */
final class Leaders {
    static final int MOST = TeamSort.CAPACITY / 2;

    private final Team team;
    private final Column row;
    private final int k;
    private final TeamSort slots;
    private final int[] used;

    Leaders(Team team, Column row, int k) {
        this.team = team;
        this.row = row;
        this.k = k;
        slots = new TeamSort(team, row.isWide(), true);
        used = team.ints(1);
        team.deal(1, only -> used[0] = k);
        team.share(k, slots::clear);
    }

    /** Returns where in the row the leader of this rank is. */
    int index(int rank) {
        return slots.tag(rank);
    }

    /** Offers {@code count} candidates. Each is an index in the row that has not been offered before, or -1 for none. */
    void offer(int count, IntUnaryOperator candidate) {
        int each = k <= MOST / 2 ? MOST - k : MOST;
        int rounds = Math.ceilDiv(count, each);
        for (int round = 0; round < rounds; round++) {
            int first = round * each;
            team.share(Math.min(each, count - first), i -> admit(candidate.applyAsInt(first + i)));
            int taken = used[0];
            team.sync();
            if (taken > k && (round == 0 || round == rounds - 1 || taken > TeamSort.CAPACITY - each)) {
                int width = TeamSort.ceilingPowerOfTwo(taken);
                team.deal(1, only -> used[0] = k);
                team.share(width - taken, i -> slots.clear(taken + i));
                slots.sort(width, width);
            }
        }
    }

    private void admit(int at) {
        if (at >= 0) {
            long key = ~Order.of(row, true).key(row.get(at));
            if (slots.precedes(key, at, k - 1)) {
                slots.put(team.count(used, 0), key, at);
            }
        }
    }
}
