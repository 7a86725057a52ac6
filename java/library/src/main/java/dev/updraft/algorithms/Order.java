package dev.updraft.algorithms;

/**
 * Java's order of a primitive type, as signed integers of the same width: -0.0 is below 0.0, and NaNs come last.
 *
 * @param type the JVM's descriptor of the elements
 * @param bits their width
 * @param tiesNans whether all NaNs have one key, as a stable sort needs. Otherwise a key tells its element's bits.
 */
record Order(char type, int bits, boolean tiesNans) {
    static final int DIGIT_BITS = 8;
    static final int DIGITS = 1 << DIGIT_BITS;

    /** The numbers of NaNs that have their sign set. Subtracting these turns them from the least into the greatest. */
    private static final int FLOAT_NANS = (1 << 23) - 1;

    private static final long DOUBLE_NANS = (1L << 52) - 1;

    static Order of(Column column, boolean tiesNans) {
        return new Order(column.type(), Byte.SIZE * column.bytes(), tiesNans);
    }

    long key(long raw) {
        return switch (type) {
            case 'C' -> (short) (raw ^ Short.MIN_VALUE);
            case 'F' ->
                tiesNans && Float.isNaN(Float.intBitsToFloat((int) raw))
                        ? Integer.MAX_VALUE
                        : mirror((int) raw) - FLOAT_NANS;
            case 'D' ->
                tiesNans && Double.isNaN(Double.longBitsToDouble(raw)) ? Long.MAX_VALUE : mirror(raw) - DOUBLE_NANS;
            default -> raw;
        };
    }

    /** Returns the bits of an element that has this key. */
    long raw(long key) {
        return switch (type) {
            case 'C' -> (char) (key ^ Short.MIN_VALUE);
            case 'F' -> mirror((int) key + FLOAT_NANS);
            case 'D' -> mirror(key + DOUBLE_NANS);
            default -> key;
        };
    }

    /** Returns the bits of an element that no other follows. */
    long last() {
        return raw(sign() - 1);
    }

    long sign() {
        return 1L << (bits - 1);
    }

    int places() {
        return bits / DIGIT_BITS;
    }

    /** Returns a digit of an element's key. Place 0 is the least significant. */
    int digit(long raw, int place) {
        return digit(raw, place, DIGIT_BITS);
    }

    /** The same for digits of {@code width} bits. */
    int digit(long raw, int place, int width) {
        long unsigned = key(raw) ^ sign();
        int shift = place * width;
        return (bits == Long.SIZE ? (int) (unsigned >>> shift) : (int) unsigned >>> shift) & ((1 << width) - 1);
    }

    long min(long a, long b) {
        return bits == Long.SIZE ? Math.min(a, b) : Math.min((int) a, (int) b);
    }

    long max(long a, long b) {
        return bits == Long.SIZE ? Math.max(a, b) : Math.max((int) a, (int) b);
    }

    private static int mirror(int raw) {
        return raw ^ (raw >> 31 >>> 1);
    }

    private static long mirror(long raw) {
        return raw ^ (raw >> 63 >>> 1);
    }
}
