package dev.updraft.config;

import java.math.BigDecimal;
import java.util.Locale;
import org.jspecify.annotations.Nullable;
import uk.ac.manchester.tornado.api.exceptions.TornadoRuntimeException;

/** Sizes such as {@code 512MB}. Units are decimal, as in TornadoVM. */
public final class Sizes {
    private static final String PREFIXES = "KMGT";

    private Sizes() {}

    /** Returns a size in bytes, which is positive. {@code what} starts the message if the text is no such size. */
    public static long parse(@Nullable String text, String what) {
        String size = String.valueOf(text).strip().toUpperCase(Locale.ROOT);
        int unit = size.length() - 2;
        int power = unit > 0 && size.endsWith("B") ? PREFIXES.indexOf(size.charAt(unit)) + 1 : 0;
        try {
            String digits = size.substring(0, Math.max(unit, 0)).strip();
            if (power > 0 && digits.indexOf('E') < 0) {
                long bytes = new BigDecimal(digits).movePointRight(3 * power).longValueExact();
                if (bytes > 0) {
                    return bytes;
                }
            }
            throw new NumberFormatException(size);
        } catch (NumberFormatException | ArithmeticException e) {
            throw new TornadoRuntimeException(
                    what + " must be a positive number followed by KB, MB, GB or TB, not '" + text + "'");
        }
    }
}
