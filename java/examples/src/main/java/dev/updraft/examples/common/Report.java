package dev.updraft.examples.common;

import java.util.Locale;

/** Prints an example's progress, timings and checks, and remembers whether a check failed. */
public final class Report {
    private boolean passed = true;

    Report() {}

    /** Records a check. */
    public void check(String what, boolean holds) {
        System.out.printf("%-6s%s%n", holds ? "ok" : "WRONG", what);
        passed &= holds;
    }

    /** Records a check that an error is at most {@code limit}. NaN fails. */
    public void within(String what, double error, double limit) {
        check(String.format(Locale.ROOT, "%s (error %.1e)", what, error), error <= limit);
    }

    /** Prints how far a long run has come. */
    public void progress(String message) {
        System.out.println("      " + message);
    }

    /** Prints a time and the rate that it amounts to. */
    public void time(String what, double micros, double rate, String unit) {
        progress(String.format(Locale.ROOT, "%s: %.1f us, %.1f %s", what, micros, rate, unit));
    }

    boolean passed() {
        return passed;
    }
}
