package dev.updraft.devices;

import dev.updraft.bridge.NativeEngine;
import dev.updraft.config.Flags;

/**
 * Loads the native library and NVIDIA's driver while a program is still making its data. They take as long as the JVM's
 * own start, and the first off-heap array keeps the program's thread busy for a good part of that.
 *
 * <p>Nothing is decided here: no device is chosen or opened, and the settings are read again for the first graph.
 */
public final class HeadStart extends Thread {
    private HeadStart() {
        super(null, null, "updraft-head-start", 0, false);
        setDaemon(true);
    }

    /** Begins on another thread. */
    public static void begin() {
        try {
            new HeadStart().start();
        } catch (OutOfMemoryError | SecurityException e) {
            // This process may start no more threads, so the first graph does the work.
        }
    }

    /** The JDK formats a warning before it loads the library, and its formatter takes milliseconds to start. */
    private static final class Formatting extends Thread {
        Formatting() {
            super(null, null, "updraft-head-start", 0, false);
            setDaemon(true);
        }

        @Override
        public void run() {
            var _ = String.format("%s%n", getName());
        }
    }

    @Override
    public void run() {
        try {
            if (!Flags.isJvmOnly()) {
                new Formatting().start();
                NativeEngine.load().loadDrivers();
            }
        } catch (RuntimeException | LinkageError | OutOfMemoryError e) {
            // The thread that needs a device tries again, and reports the problem.
        }
    }
}
