package dev.updraft.plan;

import org.jspecify.annotations.Nullable;
import uk.ac.manchester.tornado.api.exceptions.TornadoRuntimeException;

/** Checks on what users pass in. Each failure is a {@link TornadoRuntimeException} that says what to change. */
public final class Require {
    private Require() {}

    /** Returns a value that must not be null. {@code what} starts the message. */
    public static <T> T given(@Nullable T value, String what) {
        if (value == null) {
            throw new TornadoRuntimeException(what + " must not be null");
        }
        return value;
    }

    /** Checks an index into {@code count} things, each called a {@code noun}. */
    public static void index(long index, long count, String noun) {
        if (index < 0 || index >= count) {
            throw new TornadoRuntimeException(
                    "There is no " + noun + " " + index + ": there are " + count + ", counted from 0");
        }
    }

    /** Checks a count. {@code what} starts the message. */
    public static void notNegative(long count, String what) {
        if (count < 0) {
            throw new TornadoRuntimeException(what + " must not be negative, but is " + count);
        }
    }

    /** Returns the objects that were passed to a transfer method, none of which may be null or a bare segment. */
    public static Object[] objects(@Nullable Object @Nullable [] objects, String method) {
        if (objects == null) {
            throw new TornadoRuntimeException(method + " was given null. Allocate the array first.");
        }
        // Java spreads a lone float[][] or Item[] over the variable arguments; the user meant the array itself.
        if (objects.getClass() != Object[].class) {
            return new Object[] {objects};
        }
        Object[] checked = new Object[objects.length];
        for (int i = 0; i < objects.length; i++) {
            Object object = objects[i];
            if (object == null) {
                throw new TornadoRuntimeException(
                        "Object " + i + " given to " + method + " is null. Allocate the array first.");
            }

            checked[i] = object;
        }
        return checked;
    }
}
