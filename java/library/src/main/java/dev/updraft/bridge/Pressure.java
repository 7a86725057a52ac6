package dev.updraft.bridge;

import java.lang.ref.Cleaner;
import java.lang.ref.PhantomReference;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;

/**
 * Frees one kind of native memory once its owners are unreachable, and has the collector look for those.
 *
 * <p>The owners are small objects, so the heap gives the collector no reason to run. It is asked whenever the memory
 * has doubled and has grown by more than the heap holds, which keeps its work in proportion to the memory allocated.
 */
final class Pressure {
    private static final Cleaner CLEANER = Cleaner.create();

    private final Set<Release> releases = ConcurrentHashMap.newKeySet();
    private final long slack;

    /** The least that was held since the last collection. Races only move the next one a little. */
    private volatile long lowest;

    /** Frees an owner's memory once. A second caller waits until that has happened. */
    private final class Release extends PhantomReference<Object> implements Runnable {
        private final Runnable free;

        Release(Object owner, Runnable free) {
            super(owner, null);
            this.free = free;
        }

        @Override
        public synchronized void run() {
            if (releases.contains(this)) {
                try {
                    free.run();
                } finally {
                    releases.remove(this);
                }
            }
        }
    }

    /** Growth of up to {@code slack} bytes never causes a collection. */
    Pressure(long slack) {
        this.slack = slack;
    }

    /** Runs {@code free} once {@code owner} is unreachable, or when the result is cleaned. */
    Cleaner.Cleanable register(Object owner, Runnable free) {
        Release release = new Release(owner, free);
        releases.add(release);
        return CLEANER.register(owner, release);
    }

    /** Tells whether a collection is due, now that {@code held} bytes are in use. */
    boolean isHigh(long held) {
        long base = Math.min(lowest, held);
        lowest = base;
        Runtime runtime = Runtime.getRuntime();
        return held - base > Math.max(slack, base) && held - base > runtime.totalMemory() - runtime.freeMemory();
    }

    /** Collects, and frees the memory of every owner that has gone. */
    void relieve() {
        System.gc();
        for (Release release : releases) {
            if (release.refersTo(null)) {
                release.run();
            }
        }
        lowest = Long.MAX_VALUE;
    }
}
