package dev.updraft.algorithms;

import java.util.function.IntPredicate;
import java.util.function.LongBinaryOperator;

/**
 * Scans by reducing and then scanning, in one association that every device and form keeps.
 *
 * <p>The elements are cut into runs of 16, each of which is folded from the left. The runs' totals are the next level,
 * and are scanned in the same way. A result is the scan of the runs before its own, joined with its own run's fold.
 *
 * @param operator joins the bits of two elements
 * @param isExclusive whether a result leaves out its own element
 * @param identity the first result of an exclusive scan
 */
record Scanner(LongBinaryOperator operator, boolean isExclusive, long identity) {
    private static final int RUN_BITS = 4;
    private static final int RUN = 1 << RUN_BITS;
    private static final int LEVELS = Integer.SIZE / RUN_BITS;

    static Scanner inclusive(LongBinaryOperator operator) {
        return new Scanner(operator, false, 0);
    }

    void scan(Column in, Column out) {
        int n = in.length();
        out.requireLength("out", n);
        if (in.isOneThreads()) {
            inOrder(in, out);
            return;
        }
        Column totals = Column.scratch(in.type(), 2L * Math.ceilDiv(in.capacity(), RUN));
        int levels = (Integer.SIZE - 1 - Integer.numberOfLeadingZeros(Math.max(n - 1, 1))) / RUN_BITS;
        reduce(in, level(totals, n, 1));
        for (int k = 1; k < levels; k++) {
            reduce(level(totals, n, k), level(totals, n, k + 1));
        }
        for (int k = levels; k >= 1; k--) {
            inclusive(operator).sweep(level(totals, n, k), level(totals, n, k + 1), level(totals, n, k));
        }
        sweep(in, level(totals, n, 1), out);
    }

    /** A level starts at its own length, which keeps it clear of the others. */
    private static Column level(Column totals, int n, int k) {
        int length = (int) ((n - 1L) >> (k * RUN_BITS)) + 1;
        return totals.slice(length, length);
    }

    private void reduce(Column in, Column totals) {
        Team.forEach(totals.length(), run -> totals.set(run, fold(in, run).get(RUN - 1)));
    }

    /** Returns the folds of a run's prefixes. The last repeats if the run is short. */
    private Column fold(Column in, int run) {
        int rest = in.length() - run * RUN;
        Column held = in.read(run * RUN, 1, RUN, rest >= RUN, 0);
        for (int i = 1; Jit.constant(i) < RUN; i++) {
            held.set(i, i < rest ? operator.applyAsLong(held.get(i - 1), held.get(i)) : held.get(i - 1));
        }
        return held;
    }

    private void sweep(Column in, Column scannedTotals, Column out) {
        Team.forEach(scannedTotals.length(), run -> {
            int rest = in.length() - run * RUN;
            Column held = fold(in, run);
            long carry = run == 0 ? identity : scannedTotals.get(run - 1);
            long previous = carry;
            for (int i = 0; Jit.constant(i) < RUN; i++) {
                long result = run == 0 ? held.get(i) : operator.applyAsLong(carry, held.get(i));
                held.set(i, isExclusive ? previous : result);
                previous = result;
            }
            if (rest >= RUN) {
                for (int i = 0; Jit.constant(i) < RUN; i++) {
                    out.set(run * RUN + i, held.get(i));
                }
            } else {
                for (int i = 0; Jit.constant(i) < RUN; i++) {
                    if (i < rest) {
                        out.set(run * RUN + i, held.get(i));
                    }
                }
            }
        });
    }

    /** The same association on one thread, which keeps each level's open fold and the scan of its closed runs. */
    private void inOrder(Column in, Column out) {
        Column folds = in.registers(LEVELS);
        Column carries = in.registers(LEVELS);
        long previous = identity;
        for (int i = 0; i < in.length(); i++) {
            long item = in.get(i);
            for (int level = 0, index = i; ; level++, index >>= RUN_BITS) {
                item = index % RUN == 0 ? item : operator.applyAsLong(folds.get(level), item);
                folds.set(level, item);
                long result = index < RUN ? item : operator.applyAsLong(carries.get(level), item);
                if (level == 0) {
                    out.set(i, isExclusive ? previous : result);
                } else {
                    carries.set(level - 1, result);
                }
                previous = level <= 1 ? result : previous;
                if (index % RUN != RUN - 1) {
                    break;
                }
            }
        }
    }

    /** Copies the elements whose indices pass {@code keeps} to the start of {@code out}, and returns their number. */
    static int compact(Column in, Column out, IntPredicate keeps) {
        in.requireApart("in", out, "out");
        int runs = Math.ceilDiv(in.length(), RUN);
        Column masks = Column.scratch('C', Math.ceilDiv(in.capacity(), RUN));
        Column starts =
                Column.scratch('I', Math.ceilDiv(in.capacity(), RUN) + 1).slice(0, runs + 1);
        Team.forEach(runs + 1, run -> {
            int mask = 0;
            if (run < runs) {
                for (int i = 0; i < RUN; i++) {
                    mask |= i < in.length() - run * RUN && keeps.test(run * RUN + i) ? 1 << i : 0;
                }
                masks.set(run, mask);
            }
            starts.set(run, Integer.bitCount(mask));
        });
        new Scanner((a, b) -> a + b, true, 0).scan(starts, starts);
        int kept = starts.getInt(runs);
        if (kept > out.length()) {
            throw new IllegalArgumentException("out has " + out.length() + " elements, but " + kept + " are kept");
        }
        Team.forEach(in.length(), i -> {
            int mask = masks.getChar(i / RUN);
            int bit = 1 << (i % RUN);
            if ((mask & bit) != 0) {
                out.set(starts.getInt(i / RUN) + Integer.bitCount(mask & (bit - 1)), in.get(i));
            }
        });
        return kept;
    }
}
