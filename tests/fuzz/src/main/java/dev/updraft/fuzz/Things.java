package dev.updraft.fuzz;

/** The classes and tables that generated kernels use. */
public final class Things {
    private static final int[] PRIMES = {2, 3, 5, 7, 11, 13, 17, 19};
    private static final float[][] WEIGHTS = {{0.5f, -1f}, {2f, 0.1f}};

    private Things() {}

    /** Looks in a static table. */
    public static int prime(int index) {
        return PRIMES[index];
    }

    /** Looks in a static table of tables. */
    public static float weight(int row, int column) {
        return WEIGHTS[row & 1][column & 1];
    }

    /** Recurses in tail position. */
    public static int gcd(int a, int b) {
        return b == 0 ? a : gcd(b, a % b);
    }

    /** Recurses twice. */
    public static int fibonacci(int n) {
        return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
    }

    /** Takes varargs. */
    public static int hash(int... parts) {
        int hash = 1;
        for (int part : parts) {
            hash = 31 * hash + part;
        }
        return hash;
    }

    /** Is generic. */
    public static <T> T choose(boolean first, T a, T b) {
        return first ? a : b;
    }

    /**
     * An immutable pair.
     *
     * @param x a real part
     * @param tag a whole part
     */
    public record Pair(float x, int tag) {
        /** Adds part by part. */
        public Pair plus(Pair other) {
            return new Pair(x + other.x, tag + other.tag);
        }
    }

    /** A mutable object. */
    public static final class Counter {
        /** The sum so far. */
        public int total;

        /** Adds to the sum, and gives the old one. */
        public int add(int amount) {
            int old = total;
            total += amount;
            return old;
        }
    }

    /** A closed family. */
    public sealed interface Shape {
        /** Depends on the class. */
        float area();
    }

    /**
     * A shape with one field.
     *
     * @param side its side
     */
    public record Square(float side) implements Shape {
        @Override
        public float area() {
            return side * side;
        }
    }

    /**
     * A shape with two fields.
     *
     * @param width its width
     * @param height its height
     */
    public record Box(int width, int height) implements Shape {
        @Override
        public float area() {
            return (float) width * height;
        }
    }

    /** Constants with a field. */
    public enum Level {
        /** Scales by 1. */
        LOW(1),
        /** Scales by 3. */
        MIDDLE(3),
        /** Scales by -7. */
        HIGH(-7);

        private final int factor;

        Level(int factor) {
            this.factor = factor;
        }

        /** Multiplies by the constant's factor. */
        public int scale(int value) {
            return factor * value;
        }
    }
}
