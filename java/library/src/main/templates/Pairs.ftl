<#import "common/types.ftl" as types>
<#list [types.Float, types.Double] as t>
<#assign T = t.java, Pair = t.name + "Pair">
<@java package="dev.updraft.math" name=Pair>
/**
 * An unevaluated sum of two ${T}s, which has about twice the precision of one (Dekker, "A floating-point technique
 * for extending the available precision", 1971). Operands and results must be finite.
 */
record ${Pair}(${T} high, ${T} low) {
    /** The exact sum (Knuth's two-sum). */
    static ${Pair} sum(${T} a, ${T} b) {
        ${T} high = a + b;
        ${T} fromB = high - a;
        return new ${Pair}(high, (a - (high - fromB)) + (b - fromB));
    }

    /** The exact sum, if {@code large} is zero or no smaller in magnitude than {@code small}. */
    static ${Pair} orderedSum(${T} large, ${T} small) {
        ${T} high = large + small;
        return new ${Pair}(high, (large - high) + small);
    }

    /** The exact product, unless it underflows. */
    static ${Pair} product(${T} a, ${T} b) {
        ${T} high = Math.fma(a, b, 0);
        return new ${Pair}(high, Math.fma(a, b, -high));
    }

    ${Pair} plus(${T} other) {
        ${Pair} sum = sum(high, other);
        return new ${Pair}(sum.high, sum.low + low);
    }

    ${Pair} plus(${Pair} other) {
        ${Pair} sum = plus(other.high);
        return new ${Pair}(sum.high, sum.low + other.low);
    }

    ${Pair} times(${T} other) {
        ${Pair} product = product(high, other);
        return new ${Pair}(product.high, Math.fma(low, other, product.low));
    }

    ${Pair} times(${Pair} other) {
        ${Pair} product = times(other.high);
        return new ${Pair}(product.high, Math.fma(high, other.low, product.low));
    }

    ${Pair} dividedBy(${Pair} other) {
        ${T} inverse = 1 / other.high;
        ${T} quotient = Math.fma(high, inverse, 0);
        ${T} residue = Math.fma(-quotient, other.low, Math.fma(-quotient, other.high, high) + low);
        return new ${Pair}(quotient, residue * inverse);
    }

    /** The same value, with {@code low} at most half an ulp of {@code high}. */
    ${Pair} normalised() {
        return orderedSum(high, low);
    }

    ${T} rounded() {
        return high + low;
    }
}
</@java>
</#list>
