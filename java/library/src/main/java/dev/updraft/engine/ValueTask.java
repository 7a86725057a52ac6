package dev.updraft.engine;

import org.jspecify.annotations.Nullable;
import uk.ac.manchester.tornado.api.common.TornadoFunctions;

/**
 * The code of a task that stands for a call with a value. On a device, its {@code apply} leaves the value in memory that
 * comes back. The JVM device makes the call itself instead, and hands over the very object.
 */
public interface ValueTask extends TornadoFunctions.Task {
    /** Returns the call, whose code is a lambda that returns the value. */
    Task call();

    /** Takes the value from the JVM device. */
    void accept(@Nullable Object value);
}
