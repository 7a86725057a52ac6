package dev.updraft.bridge;

import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;
import uk.ac.manchester.tornado.api.exceptions.TornadoRuntimeException;

/** Rebuilds what a kernel threw, as the JVM would have thrown it from inside {@code execute()}. */
final class KernelExceptions {
    private KernelExceptions() {}

    /**
     * Joins the pieces of a message.
     *
     * @param texts each piece, or null if it is an operand
     * @param operands for each piece, the descriptor of an operand's type and its bits
     */
    static String message(@Nullable String[] texts, long[] operands) {
        StringBuilder message = new StringBuilder();
        for (int piece = 0; piece < texts.length; piece++) {
            String text = texts[piece];
            message.append(text != null ? text : print((char) operands[2 * piece], operands[2 * piece + 1]));
        }
        return message.toString();
    }

    private static String print(char descriptor, long bits) {
        return switch (descriptor) {
            case 'Z' -> String.valueOf((int) bits != 0);
            case 'C' -> String.valueOf((char) bits);
            case 'J' -> String.valueOf(bits);
            case 'F' -> String.valueOf(Float.intBitsToFloat((int) bits));
            case 'D' -> String.valueOf(Double.longBitsToDouble(bits));
            default -> String.valueOf((int) bits);
        };
    }

    /**
     * Creates the exception, with the kernel's frames on top of the caller's.
     *
     * @param code the task, whose class loader should know the exception's class
     * @param names the class, method and file of each inlined frame, innermost first
     */
    static Throwable rebuild(Object code, String type, @Nullable String message, String[] names, long[] lines) {
        Class<? extends Throwable> found = find(type, code.getClass().getClassLoader());
        found = found != null ? found : find(type, Thread.currentThread().getContextClassLoader());
        Throwable exception = found != null
                ? Native.newThrowable(found, message)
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

    private static @Nullable Class<? extends Throwable> find(String type, @Nullable ClassLoader loader) {
        try {
            return Class.forName(type, true, loader).asSubclass(Throwable.class);
        } catch (ClassNotFoundException e) {
            return null;
        }
    }
}
