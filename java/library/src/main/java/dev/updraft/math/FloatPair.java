package dev.updraft.math;

/**
 * An unevaluated sum of two floats, which has about twice the precision of one (Dekker, "A floating-point technique
 * for extending the available precision", 1971). Operands and results must be finite.
 */
record FloatPair(float high, float low) {
    /** The exact sum (Knuth's two-sum). */
    static FloatPair sum(float a, float b) {
        float high = a + b;
        float fromB = high - a;
        return new FloatPair(high, (a - (high - fromB)) + (b - fromB));
    }

    /** The exact sum, if {@code large} is zero or no smaller in magnitude than {@code small}. */
    static FloatPair orderedSum(float large, float small) {
        float high = large + small;
        return new FloatPair(high, (large - high) + small);
    }

    /** The exact product, unless it underflows. */
    static FloatPair product(float a, float b) {
        float high = Math.fma(a, b, 0);
        return new FloatPair(high, Math.fma(a, b, -high));
    }

    FloatPair plus(float other) {
        FloatPair sum = sum(high, other);
        return new FloatPair(sum.high, sum.low + low);
    }

    FloatPair plus(FloatPair other) {
        FloatPair sum = plus(other.high);
        return new FloatPair(sum.high, sum.low + other.low);
    }

    FloatPair times(float other) {
        FloatPair product = product(high, other);
        return new FloatPair(product.high, Math.fma(low, other, product.low));
    }

    FloatPair times(FloatPair other) {
        FloatPair product = times(other.high);
        return new FloatPair(product.high, Math.fma(high, other.low, product.low));
    }

    FloatPair dividedBy(FloatPair other) {
        float inverse = 1 / other.high;
        float quotient = Math.fma(high, inverse, 0);
        float residue = Math.fma(-quotient, other.low, Math.fma(-quotient, other.high, high) + low);
        return new FloatPair(quotient, residue * inverse);
    }

    /** The same value, with {@code low} at most half an ulp of {@code high}. */
    FloatPair normalised() {
        return orderedSum(high, low);
    }

    float rounded() {
        return high + low;
    }
}
