package dev.updraft.config;

import java.io.File;
import java.util.List;
import java.util.Locale;
import org.jspecify.annotations.Nullable;
import uk.ac.manchester.tornado.api.exceptions.TornadoRuntimeException;

/** Reads system properties. Letter case and spaces in a value do not matter, and a bad one names its flag. */
public final class Flags {
    private Flags() {}

    /** Returns a value without surrounding spaces, or null if it is unset or blank. */
    public static @Nullable String text(String name) {
        String value = System.getProperty(name);
        return value == null || value.isBlank() ? null : value.strip();
    }

    /** Returns a file's name as {@link #text} does. Shells leave a leading {@code ~} alone here, so this expands it. */
    public static @Nullable String path(String name) {
        String path = text(name);
        boolean isInHome =
                path != null && (path.equals("~") || path.startsWith("~/") || path.startsWith("~" + File.separator));
        return path != null && isInHome ? System.getProperty("user.home") + path.substring(1) : path;
    }

    /** Reads a boolean. A flag with no value, such as {@code -Dtornado.debug}, is on. */
    public static boolean isOn(String name, boolean otherwise) {
        String value = System.getProperty(name);
        if (value == null) {
            return otherwise;
        }
        return value.isBlank() || choice(name, List.of("true", "false")).equals("true");
    }

    /** Reads one of the lower-case words that are allowed. The first is the default. */
    public static String choice(String name, List<String> allowed) {
        String value = text(name);
        String word = value == null ? allowed.getFirst() : value.toLowerCase(Locale.ROOT);
        if (!allowed.contains(word)) {
            throw bad(name, String.join(" or ", allowed));
        }
        return word;
    }

    /**
     * Reads from {@code least} to {@code most} numbers that are not negative, or returns null if the flag is unset.
     *
     * @param form what the value should look like, for the message
     */
    public static int @Nullable [] numbers(String name, String separator, int least, int most, String form) {
        String value = text(name);
        if (value == null) {
            return null;
        }
        String[] parts = value.split(separator, -1);
        if (parts.length < least || parts.length > most) {
            throw bad(name, form);
        }
        int[] numbers = new int[parts.length];
        for (int i = 0; i < parts.length; i++) {
            try {
                numbers[i] = Integer.parseInt(parts[i].strip());
            } catch (NumberFormatException e) {
                throw bad(name, form);
            }
            if (numbers[i] < 0) {
                throw bad(name, form);
            }
        }
        return numbers;
    }

    /** Reads an index, which is 0 by default. */
    public static int index(String name) {
        int[] numbers = numbers(name, ",", 1, 1, "an index such as 0");
        return numbers == null ? 0 : numbers[0];
    }

    private static TornadoRuntimeException bad(String name, String allowed) {
        return new TornadoRuntimeException(
                "-D" + name + " must be " + allowed + ", not '" + System.getProperty(name) + "'");
    }

    /** Tells whether {@code updraft.device} makes the JVM device the only one. */
    public static boolean isJvmOnly() {
        return choice("updraft.device", List.of("best", "jvm")).equals("jvm");
    }
}
