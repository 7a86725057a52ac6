package dev.updraft.memory;

import java.lang.reflect.Array;
import java.util.function.IntFunction;

/** Helpers for the types that lay a shape over a flat array. */
public final class Shapes {
    private Shapes() {}

    /** Returns the product of two extents, refusing a shape that no array can hold. It works in kernels. */
    public static int times(int a, int b) {
        if (a < 0 || b < 0) {
            throw new NegativeArraySizeException("An extent is negative");
        }
        if ((long) a * b > Integer.MAX_VALUE) {
            throw new IllegalArgumentException("This shape is too large: an array holds at most 2^31 - 1 primitives");
        }
        return a * b;
    }

    /** Returns the length of the first row of a nested array, or 0 if it has none. */
    public static int rowLength(Object[] rows) {
        return rows.length == 0 ? 0 : Array.getLength(rows[0]);
    }

    /** Checks that a row of a nested array is as long as the others. */
    public static void requireLength(int actual, int expected) {
        if (actual != expected) {
            throw new IllegalArgumentException("Rows differ in length: " + expected + " and " + actual);
        }
    }

    /** Returns the cells numbered from 0 to {@code count - 1}, each followed by {@code ending}. */
    public static String join(int count, String ending, IntFunction<String> cell) {
        var text = new StringBuilder();
        for (int i = 0; i < count; i++) {
            text.append(cell.apply(i)).append(ending);
        }
        return text.toString();
    }

    /** Returns {@code rows} lines of {@code columns} cells, which are numbered row by row. */
    public static String table(int rows, int columns, IntFunction<String> cell) {
        return join(rows, "\n", row -> join(columns, " ", column -> cell.apply(row * columns + column)));
    }
}
