package dev.updraft.jvm;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;

/** A linear equation over bounded integers: a sum of terms must reach a total. */
final class Equation {
    /** Indices are digits in a mixed radix, for which few values are ever tried. This bounds the other cases. */
    private static final int MAX_TRIES = 1000;

    private final List<Term> terms;
    private int tries;

    /** A factor times any integer from {@code least} to {@code most}. */
    record Term(long factor, long least, long most) {
        long smallest() {
            return Math.multiplyExact(factor, factor < 0 ? most : least);
        }

        long largest() {
            return Math.multiplyExact(factor, factor < 0 ? least : most);
        }
    }

    private Equation(List<Term> terms) {
        this.terms = terms;
    }

    /**
     * Returns false only if a short search proves that there is no solution.
     *
     * @throws ArithmeticException if the sums overflow
     */
    static boolean mayBeSolved(List<Term> terms, long total) {
        if (terms.stream().anyMatch(term -> term.least() > term.most())) {
            return false;
        }
        List<Term> largestFirst = new ArrayList<>(terms);
        largestFirst.removeIf(term -> term.factor() == 0);
        largestFirst.sort(Comparator.comparingLong(term -> -Math.abs(term.factor())));
        return new Equation(largestFirst).search(0, total);
    }

    private boolean search(int position, long total) {
        if (position == terms.size()) {
            return total == 0;
        }
        // What this term must come to, for the others to be able to make up the rest.
        long low = total;
        long high = total;
        for (Term other : terms.subList(position + 1, terms.size())) {
            low = Math.subtractExact(low, other.largest());
            high = Math.subtractExact(high, other.smallest());
        }
        Term term = terms.get(position);
        long factor = term.factor();
        long last = Math.min(term.most(), Math.floorDiv(factor > 0 ? high : low, factor));
        for (long value = Math.max(term.least(), Math.ceilDiv(factor > 0 ? low : high, factor));
                value <= last;
                value++) {
            if (tries++ >= MAX_TRIES || search(position + 1, total - factor * value)) {
                return true;
            }
        }
        return false;
    }
}
