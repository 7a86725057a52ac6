package dev.updraft.algorithms;

import dev.updraft.Scratch;

/**
 * A stable radix sort for a processor's cores. One pass through memory deals the records into buckets by their leading
 * bits. A core then sorts a bucket in its cache by enough further bits to tell most records apart, and inserts the rest.
 */
final class BucketSort {
    private static final int MOST_CHUNKS = 64;
    private static final int SHORTEST_CHUNK = 1 << 15;
    private static final int MOST_BUCKETS = 1 << 10;
    private static final int SMALLEST_BUCKET = 1 << 10;
    private static final int WIDEST_DIGIT = 13;
    private static final int SAMPLES = 64;

    /** Keys that crowd together take more moves of an insertion sort than this, each, and then get a pass for every digit. */
    private static final int MOST_MOVES = 3;

    private static final int WINDOW = 3;

    private final Records records;
    private final Records other;
    private final Order order;
    private final int length;
    private final int chunks;
    private final int buckets;

    /** For each bucket, how many of its records each chunk has. */
    private final int[] counts = Scratch.ints(MOST_BUCKETS * MOST_CHUNKS);

    private final int[] starts = Scratch.ints(MOST_BUCKETS + 1);

    /** The range of the sample, for when the keys are no longer where they were. */
    private final long[] sampled = Scratch.longs(2);

    /** The least and the greatest of some keys. */
    private record Range(long least, long greatest) {
        /** Returns how many bits the distances from the least take. */
        int bits() {
            return Long.SIZE - Long.numberOfLeadingZeros(greatest - least);
        }
    }

    BucketSort(Records records) {
        this.records = records;
        other = records.twin();
        order = records.order();
        length = records.length();
        chunks = Math.min(length / SHORTEST_CHUNK + 1, MOST_CHUNKS);
        buckets = Math.min(Integer.highestOneBit(length / SMALLEST_BUCKET + 2), MOST_BUCKETS);
    }

    void run() {
        Team.launch(chunks, 1, this::count);
        Team.launch(chunks, 1, this::deal);
        Team.launch(buckets, 1, this::finish);
    }

    private void count(Team team) {
        Range sample = sample();
        int[] own = team.ints(MOST_BUCKETS);
        team.share(buckets, bucket -> own[bucket] = 0);
        for (int i = start(team.index()), end = start(team.index() + 1); i < end; i++) {
            own[bucket(records.keys().get(i), sample)]++;
        }
        team.share(buckets, bucket -> counts[bucket * chunks + team.index()] = own[bucket]);
    }

    private void deal(Team team) {
        Range sample = sample();
        int[] next = team.ints(MOST_BUCKETS);
        if (team.index() == 0) {
            sampled[0] = sample.least();
            sampled[1] = sample.greatest();
        }
        for (int bucket = 0, total = 0; bucket < buckets; bucket++) {
            for (int chunk = 0; chunk < chunks; chunk++) {
                if (chunk == team.index()) {
                    next[bucket] = total;
                }
                total += counts[bucket * chunks + chunk];
            }
            if (team.index() == 0) {
                starts[bucket + 1] = total;
            }
        }
        for (int i = start(team.index()), end = start(team.index() + 1); i < end; i++) {
            long raw = records.keys().get(i);
            other.set(inBounds(next[bucket(raw, sample)]++), raw, records.value(i));
        }
    }

    private int start(int chunk) {
        return (int) ((long) length * chunk / chunks);
    }

    /** Only keys that another view of their memory has changed meanwhile could lead past the end. */
    private int inBounds(int index) {
        return Math.min(index, length - 1);
    }

    /** The buckets divide the range of a sample, so a few far-off keys do not crowd all others into one. */
    private Range sample() {
        return range(records.keys(), 0, length, length / SAMPLES + 1);
    }

    private Range range(Column keys, int from, int to, int step) {
        long least = order.sign() - 1;
        long greatest = -order.sign();
        for (int i = 0; i < Math.ceilDiv(to - from, step); i++) {
            long key = order.key(keys.get(from + i * step));
            least = order.min(least, key);
            greatest = order.max(greatest, key);
        }
        return new Range(least, greatest);
    }

    private int shift(Range sample) {
        return Math.max(sample.bits() - Integer.numberOfTrailingZeros(buckets), 0);
    }

    private int bucket(long raw, Range sample) {
        long key = order.min(order.max(order.key(raw), sample.least()), sample.greatest());
        return (int) ((key - sample.least()) >>> shift(sample));
    }

    /** Only the first bucket and the last also take keys from outside the sample's range. */
    private Range bounds(int bucket, int from, int to) {
        var sample = new Range(sampled[0], sampled[1]);
        if (bucket == 0 || bucket >= (sample.greatest() - sample.least()) >>> shift(sample)) {
            return range(other.keys(), from, to, 1);
        }
        long least = sample.least() + ((long) bucket << shift(sample));
        return new Range(least, least + (1L << shift(sample)) - 1);
    }

    private void finish(Team team) {
        int from = team.index() == 0 ? 0 : starts[team.index()];
        int to = starts[team.index() + 1];
        Range range = bounds(team.index(), from, to);
        int bits = to > from ? range.bits() : 0;
        int enough = Integer.SIZE - Integer.numberOfLeadingZeros((to - from) | 1);
        int widest = Math.min(enough, WIDEST_DIGIT);
        int[] next = team.ints(1 << WIDEST_DIGIT);
        boolean isHome = false;
        for (int wanted = Math.min(enough, bits); ; wanted = bits) {
            int passes = Math.ceilDiv(wanted, widest);
            int skipped = passes * widest >= bits ? 0 : bits - wanted;
            int width = Math.ceilDiv(bits - skipped, Math.max(passes, 1));
            for (int pass = 0; pass < passes; pass++) {
                var digit = new Digit(range.least(), skipped + pass * width, 1 << width);
                if (isHome) {
                    move(records, other, from, to, digit, next);
                } else {
                    move(other, records, from, to, digit, next);
                }
                isHome = !isHome;
            }
            for (int i = isHome ? to : from; i < to; i++) {
                records.set(i, other.keys().get(i), other.value(i));
            }
            isHome = true;
            if (records.values() == null && skipped > 0 && to - from > WINDOW) {
                comb(from, to);
            }
            if (skipped == 0 || ThreadSort.byInsertion(records, from, to, (long) MOST_MOVES * (to - from))) {
                return;
            }
        }
    }

    /** Passes the keys through a sorted window with no branch, which leaves few insertions for a core to mispredict. */
    private void comb(int from, int to) {
        Column keys = records.keys();
        Column window = keys.registers(WINDOW);
        for (int k = 0; Jit.constant(k) < WINDOW; k++) {
            window.set(k, -order.sign());
        }
        for (int i = from; i < to; i++) {
            long sinking = order.key(keys.get(i));
            for (int k = WINDOW - 1; Jit.constant(k) >= 0; k--) {
                long held = window.get(k);
                window.set(k, order.max(held, sinking));
                sinking = order.min(held, sinking);
            }
            // What the window started with lands on the first key, which has been read.
            keys.set(Math.max(i - WINDOW, from), order.raw(sinking));
        }
        for (int k = 0; Jit.constant(k) < WINDOW; k++) {
            keys.set(to - WINDOW + k, order.raw(window.get(k)));
        }
    }

    /** Some bits of a key's distance from the least. */
    private record Digit(long least, int shift, int values) {
        int of(long key) {
            return (int) ((key - least) >>> shift) & (values - 1);
        }
    }

    private void move(Records source, Records target, int from, int to, Digit digit, int[] next) {
        for (int value = 0; value < digit.values(); value++) {
            next[value] = 0;
        }
        for (int i = from; i < to; i++) {
            next[digit.of(order.key(source.keys().get(i)))]++;
        }
        for (int value = 0, total = from; value < digit.values(); value++) {
            int count = next[value];
            next[value] = total;
            total += count;
        }
        for (int i = from; i < to; i++) {
            long raw = source.keys().get(i);
            target.set(inBounds(next[digit.of(order.key(raw))]++), raw, source.value(i));
        }
    }
}
