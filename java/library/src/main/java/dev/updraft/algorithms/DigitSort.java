package dev.updraft.algorithms;

/** A stable radix sort from the least significant digit, in one launch, for records that fit in one core's cache. */
final class DigitSort {
    static final int CAPACITY = 1 << 17;

    private static final int WIDEST_DIGIT = 11;

    private final Records records;

    /** Passes read only these, so that no other thread can make the keys disagree with their counts. */
    private final Records even;

    private final Records odd;
    private final Order order;
    private final int passes;
    private final int width;

    DigitSort(Records records) {
        this.records = records;
        even = records.twin();
        odd = records.twin();
        order = records.order();
        passes = Math.ceilDiv(order.bits(), WIDEST_DIGIT);
        width = Math.ceilDiv(order.bits(), passes);
    }

    void run() {
        Team.launch(1, 1, team -> {
            int[] next = team.ints(passes << width);
            count(team, next);
            for (int pass = 0; Jit.constant(pass) < passes; pass++) {
                move(before(pass), pass == passes - 1 ? records : before(pass + 1), pass, next);
            }
        });
    }

    private Records before(int pass) {
        return pass % 2 == 0 ? even : odd;
    }

    /** Copies the records, and finds where each value of each digit starts. */
    private void count(Team team, int[] next) {
        team.deal(passes << width, slot -> next[slot] = 0);
        for (int i = 0; i < records.length(); i++) {
            long raw = records.keys().get(i);
            for (int pass = 0; Jit.constant(pass) < passes; pass++) {
                next[slot(raw, pass)]++;
            }
            even.set(i, raw, records.value(i));
        }
        for (int pass = 0; pass < passes; pass++) {
            for (int slot = pass << width, total = 0; slot < (pass + 1) << width; slot++) {
                int count = next[slot];
                next[slot] = total;
                total += count;
            }
        }
    }

    private void move(Records source, Records target, int pass, int[] next) {
        for (int i = 0; i < records.length(); i++) {
            long raw = source.keys().get(i);
            target.set(next[slot(raw, pass)]++, raw, source.value(i));
        }
    }

    private int slot(long raw, int pass) {
        return (pass << width) + order.digit(raw, pass, width);
    }
}
