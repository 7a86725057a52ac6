package dev.updraft.math;

/**
 * Exact {@code double} arithmetic on the numbers' bits, for devices that have none. The compiler calls these methods by
 * name, and turns their choices into selections, so they have no loops and throw nothing.
 *
 * <p>A finite result is first found as digits, whose last bit also says whether any others follow, and an exponent with
 * the usual bias. Quotients and roots gain 18 bits at a time from estimates in {@code float}, which need only be as close
 * as OpenCL demands.
 */
final class SoftDouble {
    /** What {@link #compare} gives if an operand is NaN. */
    static final int UNORDERED = 2;

    private static final int FRACTION_BITS = 52;
    private static final int FLOAT_FRACTION_BITS = 23;
    private static final int BIAS = Double.MAX_EXPONENT;
    private static final int FLOAT_BIAS = Float.MAX_EXPONENT;
    private static final long SIGN = Long.MIN_VALUE;
    private static final long HIDDEN_BIT = 1L << FRACTION_BITS;
    private static final long INFINITY = (2L * BIAS + 1) << FRACTION_BITS;
    private static final long NAN = INFINITY | HIDDEN_BIT >> 1;
    private static final long ONE = (long) BIAS << FRACTION_BITS;
    private static final int FLOAT_INFINITY = (2 * FLOAT_BIAS + 1) << FLOAT_FRACTION_BITS;
    private static final int FLOAT_NAN = FLOAT_INFINITY | 1 << (FLOAT_FRACTION_BITS - 1);

    /** The digits that one estimate adds to a quotient or a root. */
    private static final int STEP = 18;

    /** A magnitude of {@code digits}, from 2^52 up to 2^53. The exponent of a denormal is below 1. */
    private record Parts(long digits, int exponent) {
        static Parts of(long x) {
            int shift = Math.max(Long.numberOfLeadingZeros(abs(x)) - 11, 0);
            return new Parts((abs(x) << shift & (HIDDEN_BIT - 1)) | HIDDEN_BIT, exponentOf(x) - shift);
        }
    }

    /** An integer of 128 bits. */
    private record Wide(long high, long low) {
        Wide plus(Wide other) {
            long sum = low + other.low;
            return new Wide(high + other.high + (sum + SIGN < low + SIGN ? 1 : 0), sum);
        }

        Wide negatedIf(long sign) {
            long all = sign >> 63;
            return new Wide(high ^ all, low ^ all).plus(new Wide(0, -all));
        }

        /** Like {@link SoftDouble#shiftRight}. */
        Wide shiftRight(int count) {
            boolean far = count >= 64;
            long upper = far ? 0 : high;
            long lower = far ? high : low;
            int rest = Math.min(count, 127) & 63;
            long lost = far && low != 0 ? 1 : 0;
            return new Wide(upper >>> rest, SoftDouble.shiftRight(lower, rest) | upper << 1 << (63 - rest) | lost);
        }
    }

    private SoftDouble() {}

    static long negate(long x) {
        return x ^ SIGN;
    }

    static long abs(long x) {
        return x & ~SIGN;
    }

    static long add(long a, long b) {
        boolean swapped = abs(a) < abs(b);
        long large = swapped ? b : a;
        long small = swapped ? a : b;
        int exponent = exponentOf(large);
        long term = shiftRight(digitsOf(small) << 9, exponent - exponentOf(small));
        long sum = (digitsOf(large) << 9) + ((a ^ b) < 0 ? -term : term);
        long finite = sum == 0 ? a & b & SIGN : (large & SIGN) | normalise(sum, exponent + 1);
        return abs(large) < INFINITY ? finite : (a ^ b) == SIGN ? NAN : large;
    }

    static long subtract(long a, long b) {
        return add(a, negate(b));
    }

    static long multiply(long a, long b) {
        Parts x = Parts.of(a);
        Parts y = Parts.of(b);
        long left = x.digits << 11;
        long right = y.digits << 10;
        long digits = Math.unsignedMultiplyHigh(left, right) | (left * right != 0 ? 1 : 0);
        long product = normalise(digits, x.exponent + y.exponent - BIAS + 1);
        return ((a ^ b) & SIGN) | (isOrdinary(a) && isOrdinary(b) ? product : specialProduct(a, b));
    }

    static long fma(long a, long b, long c) {
        Parts x = Parts.of(a);
        Parts y = Parts.of(b);
        Parts z = Parts.of(c);
        // Bit 123 is the first of each, with enough zeros at the end that a difference which cancels loses nothing.
        long left = x.digits << 10;
        long right = y.digits << 9;
        int ofProduct = x.exponent + y.exponent - BIAS;
        int ofAddend = abs(c) == 0 ? ofProduct : z.exponent;
        int exponent = Math.max(ofProduct, ofAddend);
        Wide product = new Wide(Math.unsignedMultiplyHigh(left, right), left * right).shiftRight(exponent - ofProduct);
        Wide addend = new Wide(abs(c) == 0 ? 0 : z.digits << 7, 0).shiftRight(exponent - ofAddend);
        Wide sum = product.negatedIf(a ^ b).plus(addend.negatedIf(c));

        Wide size = sum.negatedIf(sum.high);
        int excess = 65 - Long.numberOfLeadingZeros(size.high);
        long digits = size.shiftRight(excess).low;
        long general = digits == 0 ? 0 : (sum.high & SIGN) | normalise(digits, exponent - 61 + excess);

        boolean ordinary = isOrdinary(a) && isOrdinary(b);
        long special = ((a ^ b) & SIGN) | specialProduct(a, b);
        long withZero = abs(c) == 0 ? special & c : c;
        long otherwise = abs(special) == 0 ? withZero : abs(c) > INFINITY || (special ^ c) == SIGN ? NAN : special;
        return !ordinary ? otherwise : abs(c) < INFINITY ? general : c;
    }

    static long divide(long a, long b) {
        Parts x = Parts.of(a);
        Parts y = Parts.of(b);
        int smaller = x.digits < y.digits ? 1 : 0;
        long top = x.digits << smaller;
        float scale = (1 << STEP) / (float) (int) (y.digits >> 23);
        long quotient = estimate(top >> 23, scale);
        quotient = (quotient << STEP) + estimate(((top << STEP) - quotient * y.digits) >> 23, scale);
        quotient = (quotient << STEP) + estimate(((top << (2 * STEP)) - quotient * y.digits) >> 23, scale);
        long digits = truncate(quotient, (top << (3 * STEP)) - quotient * y.digits);
        long general = round(digits, x.exponent - y.exponent - smaller + BIAS, FRACTION_BITS, BIAS);
        long reciprocal = abs(b) == 0 ? INFINITY : abs(b) == INFINITY ? 0 : b;
        return ((a ^ b) & SIGN) | (isOrdinary(a) && isOrdinary(b) ? general : specialProduct(a, reciprocal));
    }

    static long sqrt(long a) {
        Parts x = Parts.of(a);
        int power = x.exponent - BIAS;
        long square = x.digits << (power & 1);
        float rough = (float) Math.sqrt((float) (int) (square >> 23) * 0x1p7f);
        float scale = 0x1p7f / rough;
        long root = estimate(1, rough) << STEP;
        root += estimate(((square << 20) - root * root) >> 26, scale);
        root = (root << STEP) + estimate(((square << 20) - root * root) >> 8, scale);
        long general = round(truncate(root, (square << 56) - root * root), (power >> 1) + BIAS, FRACTION_BITS, BIAS);
        return a < 0 && a != SIGN ? NAN : isOrdinary(a) ? general : a;
    }

    /** -1, 0, 1 or {@link #UNORDERED}, which stands to zero as {@code a} does to {@code b}. */
    static int compare(long a, long b) {
        long x = a < 0 ? -abs(a) : a;
        long y = b < 0 ? -abs(b) : b;
        return isNaN(a) || isNaN(b) ? UNORDERED : x < y ? -1 : x == y ? 0 : 1;
    }

    static long min(long a, long b) {
        return isNaN(b) || (!isNaN(a) && rank(b) < rank(a)) ? b : a;
    }

    static long max(long a, long b) {
        return isNaN(b) || (!isNaN(a) && rank(b) > rank(a)) ? b : a;
    }

    static long floor(long x) {
        long fraction = fractionMask(x);
        long belowOne = abs(x) == 0 ? x : x < 0 ? negate(ONE) : 0;
        return abs(x) < ONE ? belowOne : (x + (x < 0 ? fraction : 0)) & ~fraction;
    }

    static long ceil(long x) {
        return negate(floor(negate(x)));
    }

    static long rint(long x) {
        long fraction = fractionMask(x);
        long odd = (x & (fraction + 1)) != 0 ? 1 : 0;
        long belowOne = (x & SIGN) | (abs(x) > ONE - HIDDEN_BIT ? ONE : 0);
        return abs(x) < ONE ? belowOne : (x + ((fraction + odd) >>> 1)) & ~fraction;
    }

    static long fromLong(long n) {
        long size = Math.abs(n);
        int zeros = Long.numberOfLeadingZeros(size);
        return n == 0 ? 0 : (n & SIGN) | round(shiftRight(size << zeros, 1), BIAS + 63 - zeros, FRACTION_BITS, BIAS);
    }

    static long fromInt(int n) {
        return n == 0 ? 0 : (n & SIGN) | exactly(Math.abs((long) n), 0);
    }

    static long fromFloat(int x) {
        int size = x & Integer.MAX_VALUE;
        int exponent = Math.max(size >> FLOAT_FRACTION_BITS, 1);
        int digits = size - ((exponent - 1) << FLOAT_FRACTION_BITS);
        long finite = size == 0 ? 0 : exactly(digits, exponent - FLOAT_BIAS - FLOAT_FRACTION_BITS);
        return (x & SIGN) | (size < FLOAT_INFINITY ? finite : size == FLOAT_INFINITY ? INFINITY : NAN);
    }

    static long toLong(long x) {
        int power = exponentOf(x) - BIAS;
        long size = power < 0 ? 0 : digitsOf(x) << 11 >>> (63 - power);
        return isNaN(x) ? 0 : power >= 63 ? Long.MAX_VALUE ^ (x >> 63) : x < 0 ? -size : size;
    }

    static int toInt(long x) {
        return (int) Math.max(Math.min(toLong(x), Integer.MAX_VALUE), Integer.MIN_VALUE);
    }

    static int toFloat(long x) {
        long size = round(digitsOf(x) << 10, exponentOf(x) - BIAS + FLOAT_BIAS, FLOAT_FRACTION_BITS, FLOAT_BIAS);
        return isNaN(x) ? FLOAT_NAN : (int) ((x & SIGN) >>> 32 | size);
    }

    private static boolean isNaN(long x) {
        return abs(x) > INFINITY;
    }

    /** Whether {@code x} is finite and not zero. */
    private static boolean isOrdinary(long x) {
        return abs(x) != 0 && abs(x) < INFINITY;
    }

    /** An integer that rises with {@code x}, and puts -0 just below 0. */
    private static long rank(long x) {
        return x ^ (x >> 63 >>> 1);
    }

    private static int exponentOf(long x) {
        return Math.max((int) (abs(x) >>> FRACTION_BITS), 1);
    }

    private static long digitsOf(long x) {
        return abs(x) - ((long) (exponentOf(x) - 1) << FRACTION_BITS);
    }

    /** The bits after the binary point, for a magnitude of at least 1. */
    private static long fractionMask(long x) {
        return (HIDDEN_BIT - 1) >>> Math.min(exponentOf(x) - BIAS, FRACTION_BITS);
    }

    /** The magnitude of a product of which a factor is zero, infinite or NaN. */
    private static long specialProduct(long a, long b) {
        long large = Math.max(abs(a), abs(b));
        return large < INFINITY ? 0 : abs(a) == 0 || abs(b) == 0 ? NAN : large;
    }

    /** Shifts in zeros, and sets the last bit if any one is lost. */
    private static long shiftRight(long digits, int count) {
        int bounded = Math.min(count, 63);
        long kept = digits >>> bounded;
        return kept | (kept << bounded != digits ? 1 : 0);
    }

    private static long estimate(long small, float scale) {
        return (int) Math.rint((int) small * scale);
    }

    /** The digits for {@link #round} from 55 that are at most one too large, and from their remainder. */
    private static long truncate(long digits, long remainder) {
        return (digits + (remainder >> 63)) << 8 | (remainder != 0 ? 1 : 0);
    }

    /** The magnitude of a small positive {@code n} times 2 to the given power, which must be normal. */
    private static long exactly(long n, int power) {
        int shift = Long.numberOfLeadingZeros(n) - 11;
        return ((long) (BIAS + FRACTION_BITS - 1 + power - shift) << FRACTION_BITS) + (n << shift);
    }

    /** Like {@link #round}, for any positive digits. The exponent is still that of bit 62. */
    private static long normalise(long digits, int exponent) {
        int shift = Long.numberOfLeadingZeros(digits) - 1;
        return round(digits << shift, exponent - shift, FRACTION_BITS, BIAS);
    }

    /** The magnitude that is nearest to digits whose first is bit 62, in a format with this fraction and bias. */
    private static long round(long digits, int exponent, int fractionBits, int bias) {
        int spare = 62 - fractionBits;
        long kept = shiftRight(digits, Math.max(1 - exponent, 0));
        long rounded = (kept + (1L << (spare - 1)) - 1 + (kept >>> spare & 1)) >>> spare;
        long finite = ((long) Math.max(exponent - 1, 0) << fractionBits) + rounded;
        return exponent > 2 * bias ? (2L * bias + 1) << fractionBits : finite;
    }
}
