package applications;

/** SplitMix64 as a counter-based hash; peers/common.py has the same. */
final class Hash {
    private Hash() {}

    static long bits(int seed, long index) {
        long z = (((long) seed << 40) + index + 1) * 0x9E3779B97F4A7C15L;
        z = (z ^ (z >>> 30)) * 0xBF58476D1CE4E5B9L;
        z = (z ^ (z >>> 27)) * 0x94D049BB133111EBL;
        return z ^ (z >>> 31);
    }

    static float unit(int seed, long index) {
        return (bits(seed, index) >>> 40) * 0x1p-24f;
    }

    static int below(int seed, long index, int bound) {
        return (int) (bits(seed, index) >>> 33) % bound;
    }
}
