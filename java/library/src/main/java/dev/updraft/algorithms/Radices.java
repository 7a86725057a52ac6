package dev.updraft.algorithms;

/** How a transform's length is cut into passes. It depends on the length alone, so every device rounds alike. */
final class Radices {
    static final int GREATEST = 16;

    private Radices() {}

    /** Returns the radix of the first pass over {@code length} points, or 1 if it has no small factor. */
    static int first(int length) {
        int radix = Math.min(length, GREATEST);
        while (length % Jit.constant(radix) != 0) {
            radix--;
        }
        return radix;
    }

    /** Returns the product of as many of the first radices as stay within {@code limit}. */
    static int leading(int length, int limit) {
        int product = 1;
        for (int radix = first(length); Jit.constant(radix) > 1 && product <= limit / radix; ) {
            product *= radix;
            radix = first(length / product);
        }
        return product;
    }

    static int leastFactor(int radix) {
        int factor = 2;
        while (radix % Jit.constant(factor) != 0) {
            factor++;
        }
        return factor;
    }
}
