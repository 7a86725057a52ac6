package dev.updraft.examples.common;

import java.util.ArrayList;
import java.util.Collections;
import java.util.List;

/** Wall-clock timing for the examples. */
public final class Timing {
    private static final long BUDGET_NANOS = 300_000_000;
    private static final long WARM_UP_NANOS = 2_000_000_000;

    private Timing() {}

    /** Like {@link #medianMicros}, after two seconds in which a plan can try its schedules and keep the best. */
    public static double settledMicros(Runnable work) {
        work.run();
        long start = System.nanoTime();
        while (System.nanoTime() - start < WARM_UP_NANOS) {
            work.run();
        }
        return medianMicros(work);
    }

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
