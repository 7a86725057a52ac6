package dev.updraft.math;

/**
 * Random numbers by position, the same on the JVM and on every device: Philox4x32-10 (Salmon, Moraes, Dror and Shaw,
 * "Parallel random numbers: as easy as 1, 2, 3", 2011). There is no state, so any thread may draw any position.
 * It is not for cryptography.
 *
 * <pre>{@code
 * static void noise(Philox random, FloatArray out) {
 *     for (@Parallel int i = 0; i < out.getSize(); i++) {
 *         out.set(i, random.floatAt(i));
 *     }
 * }
 * }</pre>
 *
 * <p>All the {@code ...At} methods read the same bits at one position, so give each draw a position of its own.
 *
 * @param seed the key
 * @param stream which of the seed's independent sequences this is
 */
public record Philox(long seed, long stream) {
    private static final long FIRST_MULTIPLIER = 0xd2511f53L;
    private static final long SECOND_MULTIPLIER = 0xcd9e8d57L;
    private static final int FIRST_KEY_STEP = 0x9e3779b9;
    private static final int SECOND_KEY_STEP = 0xbb67ae85;

    /** The 128 random bits at one position. */
    public record Block(int x, int y, int z, int w) {
        private Block round(long key, int round) {
            long first = FIRST_MULTIPLIER * Integer.toUnsignedLong(x);
            long second = SECOND_MULTIPLIER * Integer.toUnsignedLong(z);
            return new Block(
                    high(second) ^ y ^ ((int) key + round * FIRST_KEY_STEP),
                    (int) second,
                    high(first) ^ w ^ (high(key) + round * SECOND_KEY_STEP),
                    (int) first);
        }

        private Block twoRounds(long key, int round) {
            return round(key, round).round(key, round + 1);
        }
    }

    /** Stream 0 of a seed. */
    public Philox(long seed) {
        this(seed, 0);
    }

    /** Another sequence of the same seed, for instance one for each thread or time step. */
    public Philox withStream(long other) {
        return new Philox(seed, other);
    }

    /** Four random ints for the price of one. */
    public Block blockAt(long position) {
        return new Block((int) position, high(position), (int) stream, high(stream))
                .twoRounds(seed, 0)
                .twoRounds(seed, 2)
                .twoRounds(seed, 4)
                .twoRounds(seed, 6)
                .twoRounds(seed, 8);
    }

    /** Any int, uniformly. */
    public int intAt(long position) {
        return blockAt(position).x();
    }

    /** An int from 0 up to but excluding a positive {@code bound}, uniformly to within 2^-32. */
    public int intAt(long position, int bound) {
        if (bound <= 0) {
            throw new IllegalArgumentException("bound must be positive");
        }
        return (int) Math.unsignedMultiplyHigh(longAt(position), bound);
    }

    /** Any long, uniformly. */
    public long longAt(long position) {
        Block block = blockAt(position);
        return join(block.x(), block.y());
    }

    /** A float from 0 up to but excluding 1, uniformly. */
    public float floatAt(long position) {
        return toFloat(intAt(position));
    }

    /** A double from 0 up to but excluding 1, uniformly. */
    public double doubleAt(long position) {
        return (double) (longAt(position) >>> 11) * 0x1p-53;
    }

    /** A normally distributed float with mean 0 and deviation 1 (the Box-Muller transform). */
    public float gaussianAt(long position) {
        Block block = blockAt(position);
        float aboveZero = Math.fma(block.x() >>> 1, 0x1p-31f, 0x1p-32f);
        return (float) Math.sqrt(-2 * FloatLog.log(aboveZero)) * FloatTrig.cospi(2 * toFloat(block.y()));
    }

    /** Two independent, normally distributed doubles with mean 0 and deviation 1. */
    public record Gaussians(double first, double second) {}

    /** Two normal doubles from all 128 bits at one position (the Box-Muller transform). */
    public Gaussians gaussiansAt(long position) {
        Block block = blockAt(position);
        double aboveZero = Math.fma((double) (join(block.x(), block.y()) >>> 1), 0x1p-63, 0x1p-64);
        double radius = Math.sqrt(-2 * DoubleLog.log(aboveZero));
        double angle = (double) join(block.z(), block.w()) * (Math.PI * 0x1p-63);
        return new Gaussians(radius * DoubleTrig.cos(angle), radius * DoubleTrig.sin(angle));
    }

    /** Turns 32 random bits, such as a word of a {@link Block}, into a float from 0 up to but excluding 1. */
    public static float toFloat(int bits) {
        return (bits >>> 8) * 0x1p-24f;
    }

    private static long join(int low, int high) {
        return ((long) high << 32) | Integer.toUnsignedLong(low);
    }

    private static int high(long value) {
        return (int) (value >>> 32);
    }
}
