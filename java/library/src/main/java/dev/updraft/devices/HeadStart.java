package dev.updraft.devices;

import dev.updraft.bridge.NativeEngine;
import dev.updraft.bridge.NativeLibrary;
import dev.updraft.config.Flags;

/**
 * Loads the native library and NVIDIA's driver while a program is still making its data. They take as long as the JVM's
 * own start, and the first off-heap array keeps the program's thread busy for a good part of that.
 *
 * <p>Nothing is decided here: no device is chosen or opened, and the settings are read again for the first graph.
 */
public final class HeadStart extends Thread {
    /** One thread does only what the driver's start has to wait for, and another does the rest. */
    private final boolean startsDriver;

    private HeadStart(boolean startsDriver) {
        super(null, null, "updraft-head-start", 0, false);
        this.startsDriver = startsDriver;
        setDaemon(true);
    }

    /** Begins on other threads. */
    public static void begin() {
        try {
            new HeadStart(true).start();
            new HeadStart(false).start();
        } catch (OutOfMemoryError | SecurityException e) {
            // This process may start no more threads, so the first graph does the work.
        }
    }

    @Override
    public void run() {
        try {
            if (Flags.isJvmOnly()) {
                return;
            }
            if (startsDriver) {
                NativeLibrary.loadWithDrivers();
            } else {
                NativeLibrary.warmUp();
                NativeEngine.load();
            }
        } catch (RuntimeException | LinkageError | OutOfMemoryError e) {
            // The thread that needs a device tries again, and reports the problem.
        }
    }
}
