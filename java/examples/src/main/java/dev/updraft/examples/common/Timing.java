package dev.updraft.examples.common;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;

/** Wall-clock timing for the examples. */
public final class Timing {
    private static final long BUDGET_NANOS = 300_000_000;

    private Timing() {}

    /** Runs the work once untimed, then for 0.3 s and at least once, and returns the median in microseconds. */
    public static double medianMicros(Runnable work) {
        work.run();
        List<Long> nanos = new ArrayList<>();
        long first = System.nanoTime();
        do {
            long start = System.nanoTime();
            work.run();
            nanos.add(System.nanoTime() - start);
        } while (System.nanoTime() - first < BUDGET_NANOS);
        Collections.sort(nanos);
        return nanos.get(nanos.size() / 2) / 1e3;
    }
}
