package dev.updraft.bridge;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.IllegalFormatException;
import java.util.List;
import java.util.Locale;
import org.jspecify.annotations.Nullable;
import uk.ac.manchester.tornado.api.exceptions.TornadoRuntimeException;

/** Rebuilds what a kernel threw, as the JVM would have thrown it from inside {@code execute()}. */
final class KernelExceptions {
    private KernelExceptions() {}

    /**
     * Joins the pieces of a message.
     *
     * @param texts for each piece, its conversion if it is formatted, and its text unless it is a number
     * @param numbers for each piece, the descriptor of a number's type and its bits
     */
    static String message(@Nullable String[] texts, long[] numbers) {
        StringBuilder message = new StringBuilder();
        for (int at = 0; at < texts.length; at += 2) {
            String conversion = texts[at];
            String text = texts[at + 1];
            Object value = text != null ? text : box((char) numbers[at], numbers[at + 1]);
            message.append(conversion == null ? value : format(conversion, value));
        }
        return message.toString();
    }

    private static Object box(char descriptor, long bits) {
        return switch (descriptor) {
            case 'Z' -> (int) bits != 0;
            case 'B' -> (byte) bits;
            case 'S' -> (short) bits;
            case 'C' -> (char) bits;
            case 'J' -> bits;
            case 'F' -> Float.intBitsToFloat((int) bits);
            case 'D' -> Double.longBitsToDouble(bits);
            default -> (int) bits;
        };
    }

    /** The name of one of {@link Locale}'s constants may come before the conversion. */
    private static String format(String conversion, Object value) {
        int start = conversion.indexOf('%');
        try {
            Locale locale = start == 0
                    ? Locale.getDefault(Locale.Category.FORMAT)
                    : (Locale) Locale.class
                            .getField(conversion.substring(0, start))
                            .get(null);
            return String.format(locale, conversion.substring(start), value);
        } catch (IllegalFormatException | ReflectiveOperationException e) {
            return "?";
        }
    }

    /** What a field of {@code exception} holds: {@code text} itself, or the constant of that name. */
    static @Nullable Object fieldValue(Throwable exception, String descriptor, String text) {
        Class<?> type = load(
                descriptor.substring(1, descriptor.length() - 1).replace('/', '.'),
                exception.getClass().getClassLoader());
        if (type == null || !type.isEnum()) {
            return type == String.class ? text : null;
        }
        return Arrays.stream(type.getEnumConstants())
                .filter(constant -> ((Enum<?>) constant).name().equals(text))
                .findAny()
                .orElse(null);
    }

    /**
     * Creates the exception, with the kernel's frames on top of the caller's.
     *
     * @param code the task, whose class loader should know the exception's class
     * @param names the class, method and file of each inlined frame, innermost first
     */
    static Throwable rebuild(Object code, String type, @Nullable String message, String[] names, long[] lines) {
        Class<?> found = load(type, code.getClass().getClassLoader());
        found = found != null ? found : load(type, Thread.currentThread().getContextClassLoader());
        Throwable exception = found != null
                ? Native.newThrowable(found.asSubclass(Throwable.class), message)
                : new TornadoRuntimeException("A kernel threw " + type + (message == null ? "" : ": " + message));
        List<StackTraceElement> frames = new ArrayList<>();
        for (int frame = 0; frame < lines.length; frame++) {
            frames.add(new StackTraceElement(
                    names[3 * frame], names[3 * frame + 1], names[3 * frame + 2], (int) lines[frame]));
        }
        for (StackTraceElement caller : exception.getStackTrace()) {
            if (!caller.getClassName().startsWith(KernelExceptions.class.getPackageName() + ".")) {
                frames.add(caller);
            }
        }
        exception.setStackTrace(frames.toArray(new StackTraceElement[0]));
        return exception;
    }

    private static @Nullable Class<?> load(String type, @Nullable ClassLoader loader) {
        try {
            return Class.forName(type, true, loader);
        } catch (ClassNotFoundException e) {
            return null;
        }
    }
}
