package dev.updraft.algorithms;

import static dev.updraft.algorithms.Order.DIGITS;

import dev.updraft.Scratch;

/** A pass of a radix sort for a processor's cores: each counts the digits of a chunk, and then moves its records. */
final class ChunkedPass implements Sorter.Pass {
    private static final int MOST_CHUNKS = 64;
    private static final int SHORTEST_CHUNK = 1 << 14;

    private final int length;
    private final int chunks;
    private final int[] counts = Scratch.ints(MOST_CHUNKS * DIGITS);

    ChunkedPass(int length) {
        this.length = length;
        chunks = Math.min(length / SHORTEST_CHUNK + 1, MOST_CHUNKS);
    }

    @Override
    public void run(Records from, Records to, int place) {
        Order order = from.order();
        Team.launch(chunks, 1, team -> {
            int[] own = team.ints(DIGITS);
            team.share(DIGITS, digit -> own[digit] = 0);
            for (int i = start(team.index()), end = start(team.index() + 1); i < end; i++) {
                own[order.digit(from.keys().get(i), place)]++;
            }
            team.share(DIGITS, digit -> counts[digit * chunks + team.index()] = own[digit]);
        });
        Team.launch(chunks, 1, team -> {
            int[] next = team.ints(DIGITS);
            for (int digit = 0, total = 0; digit < DIGITS; digit++) {
                for (int chunk = 0; chunk < chunks; chunk++) {
                    if (chunk == team.index()) {
                        next[digit] = total;
                    }
                    total += counts[digit * chunks + chunk];
                }
            }
            for (int i = start(team.index()), end = start(team.index() + 1); i < end; i++) {
                long raw = from.keys().get(i);
                // Only keys that another view of their memory has changed meanwhile could lead past the end.
                to.set(Math.min(next[order.digit(raw, place)]++, length - 1), raw, from.value(i));
            }
        });
    }

    private int start(int chunk) {
        return (int) ((long) length * chunk / chunks);
    }
}
