package uk.ac.manchester.tornado.api.exceptions;

import java.util.ArrayList;
import java.util.Locale;

/** A broken invariant. The static methods always throw; their return type lets a caller write {@code throw}. */
@SuppressWarnings({"AnnotateFormatMethod", "DoNotCallSuggester"}) // The annotations would be a dependency.
public class TornadoInternalError extends Error {
    private static final long serialVersionUID = 1L;

    /** Lines that say what was being done. */
    private final ArrayList<String> context = new ArrayList<>();

    /** Creates an error whose message is a {@link String#format} pattern. */
    public TornadoInternalError(String format, Object... values) {
        super(values.length == 0 ? format : String.format(Locale.ROOT, format, values));
    }

    /** Creates an error with a cause. */
    public TornadoInternalError(Throwable cause) {
        super(cause);
    }

    /** Reports a missing feature. */
    public static RuntimeException unimplemented() {
        throw new TornadoInternalError("unimplemented");
    }

    /** Reports a missing feature by name. */
    public static RuntimeException unimplemented(String message) {
        throw new TornadoInternalError("unimplemented: %s", message);
    }

    /** Reports a missing feature with a formatted message. */
    public static RuntimeException unimplemented(String format, Object... values) {
        throw new TornadoInternalError("unimplemented: " + format, values);
    }

    /** Reports a feature that is missing on Metal. */
    public static RuntimeException unimplementedMetal() {
        throw new TornadoInternalError("unimplemented in Metal");
    }

    /** Reports that unreachable code was reached. */
    public static RuntimeException shouldNotReachHere() {
        throw new TornadoInternalError("should not reach here");
    }

    /** Reports that unreachable code was reached, with a message. */
    public static RuntimeException shouldNotReachHere(String message) {
        throw new TornadoInternalError("should not reach here: %s", message);
    }

    /** Reports that unreachable code was reached, with a formatted message. */
    public static RuntimeException shouldNotReachHere(String format, Object... values) {
        throw new TornadoInternalError("should not reach here: " + format, values);
    }

    /** Reports that unreachable code was reached, with a cause. */
    public static RuntimeException shouldNotReachHere(Throwable cause) {
        throw new TornadoInternalError(cause);
    }

    /** Throws with a formatted message unless the condition holds. */
    public static void guarantee(boolean condition, String format, Object... values) {
        if (!condition) {
            throw new TornadoInternalError("failed guarantee: " + format, values);
        }
    }

    /** Adds a line to {@link #toString()}, and returns this error. */
    public TornadoInternalError addContext(String line) {
        context.add(line);
        return this;
    }

    /** Adds a named value to {@link #toString()}, and returns this error. */
    public TornadoInternalError addContext(String name, Object value) {
        return addContext(name + ": " + value);
    }

    @Override
    @SuppressWarnings("OverrideThrowableToString") // The message stays as it was given.
    public String toString() {
        StringBuilder text = new StringBuilder(super.toString());
        for (String line : context) {
            text.append("\n\tat ").append(line);
        }
        return text.toString();
    }
}
