package dev.updraft.algorithms;

/** A stable radix sort from the least significant digit, in one launch, for records that fit in one core's cache. */
final class DigitSort {
    static final int CAPACITY = 1 << 17;

    private static final int WIDEST_DIGIT = 11;

    private final Records records;
    private final Records other;
    private final Order order;
    private final int passes;
    private final int width;

    DigitSort(Records records) {
        this.records = records;
        other = records.twin();
        order = records.order();
        passes = Math.ceilDiv(order.bits(), WIDEST_DIGIT);
        width = Math.ceilDiv(order.bits(), passes);
    }

    void run() {
        Team.launch(1, 1, team -> {
            int[] next = team.ints(passes << width);
            count(team, next);
            for (int pass = 0; Jit.constant(pass) < passes; pass++) {
                if ((passes - pass) % 2 == 0) {
                    move(records, other, pass, next);
                } else {
                    move(other, records, pass, next);
                }
            }
        });
    }

    /** Finds where each value of each digit starts. An odd number of passes starts from a copy, so that it ends at home. */
    private void count(Team team, int[] next) {
        team.deal(passes << width, slot -> next[slot] = 0);
        for (int i = 0; i < records.length(); i++) {
            long raw = records.keys().get(i);
            for (int pass = 0; Jit.constant(pass) < passes; pass++) {
                next[slot(raw, pass)]++;
            }
            if (passes % 2 != 0) {
                other.set(i, raw, records.value(i));
            }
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
            // Only keys that another view of their memory has changed meanwhile could lead past the end.
            target.set(Math.min(next[slot(raw, pass)]++, records.length() - 1), raw, source.value(i));
        }
    }

    private int slot(long raw, int pass) {
        return (pass << width) + order.digit(raw, pass, width);
    }
}
