<#import "common/types.ftl" as types>
<#-- lowWord and highWord: the functions that give the ints with a value's last bits and with its sign.
     near: 2 to the width of the fraction. step: the bits that one step removes. -->
<#assign precisions = [
    types.Float + {"lowWord": "Float.floatToRawIntBits", "highWord": "Float.floatToRawIntBits",
        "near": "0x1p23f", "step": 21},
    types.Double + {"lowWord": "Bits.lowWord", "highWord": "Bits.highWord", "near": "0x1p52", "step": 50}]>
<@java package="dev.updraft.math" name="Remainders">
/**
 * Exact floating-point remainders, with the same bits on the JVM and on every device.
 *
 * <p>A quotient that fits the significand takes one division and one fused multiply-add. A larger one is removed 21
 * bits at a time for floats, and 50 for doubles.
 */
public final class Remainders {
    private static final int QUOTIENT_MODULUS = 256;

    private Remainders() {}
<#list precisions as t>
<#assign T = t.java, NEAR = T?upper_case + "_NEAR", STEP = T?upper_case + "_STEP">
<#assign ROUNDER = "Bits.${T?upper_case}_ROUNDER">

    /**
     * The result of {@link #remquo(${T}, ${T})}.
     *
     * @param remainder what {@link Math#IEEEremainder} returns
     * @param quotient the low 8 bits of the rounded quotient's magnitude, with its sign; 0 if the remainder is NaN
     */
    public record Of${t.name}(${T} remainder, int quotient) {}

    /** Quotients below this are rounded to integers by adding it. */
    private static final ${T} ${NEAR} = ${t.near};

    /** The bits that one step removes: as many as keep its quotient in the range of the rounding constant. */
    private static final int ${STEP} = ${t.step};

    /** The IEEE 754 remainder of {@code x} by {@code y} and the low bits of the quotient, like C's {@code remquo}. */
    public static Of${t.name} remquo(${T} x, ${T} y) {
        ${T} divisor = Math.abs(y);
        ${T} dividend = Math.abs(x);
        if (!isNear(dividend, divisor)) {
            dividend = farRemainder(dividend, divisor * QUOTIENT_MODULUS);
        }
        // The rounded division may be one off at a tie, so the exact rest decides.
        ${T} rounded = dividend / divisor + ${NEAR};
        ${T} rest = nearRest(dividend, divisor, rounded);
        int quotient = ${t.lowWord}(rounded);
        ${T} twice = 2 * Math.abs(rest);
        boolean beyond = (quotient & 1) == 0 ? twice > divisor : twice >= divisor;
        ${T} remainder = beyond ? rest - Math.copySign(divisor, rest) : rest;
        int magnitude = (quotient + (beyond ? (rest < 0 ? -1 : 1) : 0)) & (QUOTIENT_MODULUS - 1);
        int signed = (${t.highWord}(x) ^ ${t.highWord}(y)) < 0 ? -magnitude : magnitude;
        return new Of${t.name}(Bits.flipSign(remainder, ${t.highWord}(x)), ${t.name}.isNaN(remainder) ? 0 : signed);
    }

    /** {@code x % y}. */
    static ${T} truncated(${T} x, ${T} y) {
        ${T} divisor = Math.abs(y);
        ${T} dividend = Math.abs(x);
        if (!isNear(dividend, divisor)) {
            return Math.copySign(farRemainder(dividend, divisor), x);
        }
        ${T} rest = nearRest(dividend, divisor, dividend / divisor + ${NEAR});
        return Math.copySign(rest < 0 ? rest + divisor : rest, x);
    }

    /** False for a large quotient, and wherever the remainder is NaN. */
    private static boolean isNear(${T} dividend, ${T} divisor) {
        return dividend < divisor * ${NEAR};
    }

    /** Exact, given the quotient plus {@link #${NEAR}}. An infinite divisor has the quotient 0. */
    private static ${T} nearRest(${T} dividend, ${T} divisor, ${T} rounded) {
        return Math.fma(${NEAR} - rounded, Math.min(divisor, ${t.name}.MAX_VALUE), dividend);
    }

    /** {@code dividend % divisor}, for magnitudes of which the dividend is far the larger. */
    private static ${T} farRemainder(${T} dividend, ${T} divisor) {
        if (!(dividend <= ${t.name}.MAX_VALUE && divisor > 0)) {
            return ${t.name}.NaN;
        }
        int exponent = Bits.exponent(divisor, 1);
        ${T} modulus = Bits.significand(divisor, 1);
        ${T} inverse = 1 / modulus;
        ${T} rest = Bits.significand(dividend, 1);
        int gap = Bits.exponent(dividend, 1) - exponent;
        for (; gap > ${STEP}; gap -= ${STEP}) {
            rest = step(rest * Bits.${T}PowerOfTwo(${STEP}), modulus, inverse);
        }
        rest = step(rest * Bits.${T}PowerOfTwo(gap), modulus, inverse);
        return Bits.scale(rest < 0 ? rest + modulus : rest, exponent);
    }

    /** Subtracts a nearby multiple of the modulus, exactly, leaving less than the modulus in magnitude. */
    private static ${T} step(${T} value, ${T} modulus, ${T} inverse) {
        return Math.fma(${ROUNDER} - Math.fma(value, inverse, ${ROUNDER}), modulus, value);
    }
</#list>
}
</@java>
