package yardstick;

import java.util.Locale;

/** The nanoseconds of a first execution, and of the median and fastest of the later ones. */
record Timing(long first, long median, long least) {
    static Timing of(long first, long[] sorted) {
        return new Timing(first, sorted[sorted.length / 2], sorted[0]);
    }

    /** The columns from {@code first_ms} to {@code status}. */
    String columns(boolean ok) {
        return String.format(
                Locale.ROOT, "%.2f\t%.1f\t%.1f\t%s", first / 1e6, median / 1e3, least / 1e3, ok ? "ok" : "WRONG");
    }
}
