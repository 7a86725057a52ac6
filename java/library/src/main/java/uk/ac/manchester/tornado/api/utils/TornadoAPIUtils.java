package uk.ac.manchester.tornado.api.utils;

import java.lang.invoke.MethodType;
import java.lang.reflect.Array;
import java.nio.ByteBuffer;
import java.util.HexFormat;
import java.util.List;
import java.util.Locale;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import uk.ac.manchester.tornado.api.types.HalfFloat;

/** Helpers for reports: sizes as text, and questions about primitive types. */
public final class TornadoAPIUtils {
    /** The bytes in a gibibyte. */
    public static final int ONE_GIGABYTE = 1 << 30;

    /** The bytes in a mebibyte. */
    public static final int ONE_MEGABYTE = 1 << 20;

    /** The bytes in a kibibyte. */
    public static final int ONE_KILOBYTE = 1 << 10;

    private static final Pattern SIZE = Pattern.compile("(\\d+)\\s*(?:([KMGT]?)B)?");
    private static final int BYTES_PER_LINE = 32;

    private TornadoAPIUtils() {}

    /**
     * Returns the bytes in a size such as {@code 512MB}, where a kilobyte is 1024 bytes.
     *
     * @throws NumberFormatException if it is not a whole number followed by nothing, B, KB, MB, GB or TB
     */
    public static long parseSize(String size) {
        Matcher parts = SIZE.matcher(size.strip().toUpperCase(Locale.ROOT));
        if (!parts.matches()) {
            throw new NumberFormatException("'" + size + "' is not a whole number of B, KB, MB, GB or TB");
        }
        int power = parts.group(2) == null ? 0 : List.of("", "K", "M", "G", "T").indexOf(parts.group(2));
        return Math.multiplyExact(Long.parseLong(parts.group(1)), 1L << (10 * power));
    }

    /** Returns a size such as {@code 1.5 MB} if {@code decimal}, or else such as {@code 1.4 MiB}. */
    public static String humanReadableByteCount(long bytes, boolean decimal) {
        if (bytes < (decimal ? 1000 : ONE_KILOBYTE)) {
            return bytes + " B";
        }
        return decimal
                ? scaled("%.1f %s", (double) bytes, 1000, "kB", "MB", "GB", "TB", "PB", "EB")
                : scaled("%.1f %s", (double) bytes, ONE_KILOBYTE, "KiB", "MiB", "GiB", "TiB", "PiB", "EiB");
    }

    /** Returns a frequency such as {@code 1.5 GHz}. */
    public static String humanReadableFreq(int megahertz) {
        return megahertz < 1000 ? megahertz + " MHz" : scaled("%.1f %s", megahertz, 1000, "GHz", "THz", "PHz");
    }

    /** Returns a size such as {@code 1.43 MB}, where a kilobyte is 1024 bytes. */
    public static String formatBytes(long bytes) {
        return bytes < ONE_KILOBYTE ? bytes + " B" : scaled("%.2f %s", (double) bytes, ONE_KILOBYTE, "KB", "MB", "GB");
    }

    /** Returns a rate such as {@code 1.43 MB/s}, where a kilobyte is 1024 bytes. */
    public static String formatBytesPerSecond(double bytes) {
        return bytes < ONE_KILOBYTE
                ? String.format("%f B/s", bytes)
                : scaled("%.2f %s/s", bytes, ONE_KILOBYTE, "KB", "MB", "GB");
    }

    private static String scaled(String format, double value, int base, String... units) {
        int unit = 0;
        double scaled = value / base;
        for (; scaled >= base && unit < units.length - 1; unit++) {
            scaled /= base;
        }
        return String.format(format, scaled, units[unit]);
    }

    /** Returns whether {@code value} is a boxed primitive or a {@link HalfFloat}. */
    public static boolean isBoxedPrimitive(Object value) {
        return value != null && isBoxedPrimitiveClass(value.getClass());
    }

    /** Returns whether {@code type} is the box of a primitive, or {@link HalfFloat}. */
    public static boolean isBoxedPrimitiveClass(Class<?> type) {
        return type == HalfFloat.class || toUnboxedPrimitiveClass(type) != type;
    }

    /** Returns whether {@code type} is an array of primitives, of any depth. */
    public static boolean isPrimitiveArray(Class<?> type) {
        return type.isArray() && (type.componentType().isPrimitive() || isPrimitiveArray(type.componentType()));
    }

    /** Returns whether {@code type} is a primitive type. */
    public static boolean isPrimitive(Class<?> type) {
        return type.isPrimitive();
    }

    /** Returns the primitive type that {@code type} boxes, or else {@code type} itself. */
    public static Class<?> toUnboxedPrimitiveClass(Class<?> type) {
        return type == Void.class ? type : MethodType.methodType(type).unwrap().returnType();
    }

    /** Prints a buffer's bytes up to its limit, in hexadecimal. */
    public static void printBuffer(ByteBuffer buffer) {
        printBuffer(buffer, 0, buffer.limit());
    }

    /** Prints {@code length} bytes of a buffer, starting at {@code start}, in hexadecimal. */
    public static void printBuffer(ByteBuffer buffer, int start, int length) {
        for (int offset = 0; offset < length; offset += BYTES_PER_LINE) {
            byte[] line = new byte[Math.min(BYTES_PER_LINE, length - offset)];
            buffer.get(start + offset, line);
            System.out.printf(
                    "%-8d: %s%n", start + offset, HexFormat.ofDelimiter(" ").formatHex(line));
        }
    }

    /** Returns the seconds between two readings of {@link System#nanoTime()}. */
    public static double elapsedTimeInSeconds(long start, long end) {
        return (end - start) * 1e-9;
    }

    /** Returns an array's type and length, such as {@code float[40]}, or any other object as text. */
    public static String formatArray(Object value) {
        Class<?> type = value.getClass();
        return type.isArray() ? type.componentType().getName() + "[" + Array.getLength(value) + "]" : value.toString();
    }
}
