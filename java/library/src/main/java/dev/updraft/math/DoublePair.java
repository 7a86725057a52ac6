package dev.updraft.math;

/**
 * An unevaluated sum of two doubles, which has about twice the precision of one (Dekker, "A floating-point technique
 * for extending the available precision", 1971). Operands and results must be finite.
 */
record DoublePair(double high, double low) {
    /** The exact sum (Knuth's two-sum). */
    static DoublePair sum(double a, double b) {
        double high = a + b;
        double fromB = high - a;
        return new DoublePair(high, (a - (high - fromB)) + (b - fromB));
    }

    /** The exact sum, if {@code large} is zero or no smaller in magnitude than {@code small}. */
    static DoublePair orderedSum(double large, double small) {
        double high = large + small;
        return new DoublePair(high, (large - high) + small);
    }

    /** The exact product, unless it underflows. */
    static DoublePair product(double a, double b) {
        double high = Math.fma(a, b, 0);
        return new DoublePair(high, Math.fma(a, b, -high));
    }

    DoublePair plus(double other) {
        DoublePair sum = sum(high, other);
        return new DoublePair(sum.high, sum.low + low);
    }

    DoublePair plus(DoublePair other) {
        DoublePair sum = plus(other.high);
        return new DoublePair(sum.high, sum.low + other.low);
    }

    DoublePair times(double other) {
        DoublePair product = product(high, other);
        return new DoublePair(product.high, Math.fma(low, other, product.low));
    }

    DoublePair times(DoublePair other) {
        DoublePair product = times(other.high);
        return new DoublePair(product.high, Math.fma(high, other.low, product.low));
    }

    DoublePair dividedBy(DoublePair other) {
        double inverse = 1 / other.high;
        double quotient = Math.fma(high, inverse, 0);
        double residue = Math.fma(-quotient, other.low, Math.fma(-quotient, other.high, high) + low);
        return new DoublePair(quotient, residue * inverse);
    }

    /** The same value, with {@code low} at most half an ulp of {@code high}. */
    DoublePair normalised() {
        return orderedSum(high, low);
    }

    double rounded() {
        return high + low;
    }
}
