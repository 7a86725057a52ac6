package dev.updraft.kernel;

import java.util.stream.IntStream;

/**
 * What kernels run in place of the methods of {@link String} and {@link Enum} that work on the JDK's own storage.
 *
 * <p>The compiler finds a replacement by its name and descriptor. The receiver is the first parameter.
 */
final class ObjectRoutines {
    private ObjectRoutines() {}

    static <T extends Enum<T>> T valueOf(Class<T> type, String name) {
        for (T constant : type.getEnumConstants()) {
            if (name.equals(constant.name())) {
                return constant;
            }
        }
        throw new IllegalArgumentException("No enum constant " + type.getCanonicalName() + "." + name);
    }

    static boolean isEmpty(String text) {
        return text.length() == 0;
    }

    static int hashCode(String text) {
        int hash = 0;
        for (int at = 0; at < text.length(); at++) {
            hash = 31 * hash + text.charAt(at);
        }
        return hash;
    }

    static boolean equals(String text, Object object) {
        return object instanceof String other && text.length() == other.length() && startsWith(text, other, 0);
    }

    static String substring(String text, int start) {
        return text.substring(start, text.length());
    }

    static CharSequence subSequence(String text, int start, int end) {
        return text.substring(start, end);
    }

    static IntStream chars(String text) {
        return IntStream.range(0, text.length()).map(text::charAt);
    }

    static boolean regionMatches(String text, int start, String other, int otherStart, int length) {
        if (start < 0
                || otherStart < 0
                || start > (long) text.length() - length
                || otherStart > (long) other.length() - length) {
            return false;
        }
        return length <= 0 || startsWith(text, other.substring(otherStart, otherStart + length), start);
    }

    static char[] toCharArray(String text) {
        char[] units = new char[text.length()];
        for (int at = 0; at < units.length; at++) {
            units[at] = text.charAt(at);
        }
        return units;
    }

    static int codePointAt(String text, int index) {
        return Character.codePointAt(text, index);
    }

    static int compareTo(String text, String other) {
        for (int at = 0; at < Math.min(text.length(), other.length()); at++) {
            if (text.charAt(at) != other.charAt(at)) {
                return text.charAt(at) - other.charAt(at);
            }
        }
        return text.length() - other.length();
    }

    static int compareTo(String text, Object other) {
        return compareTo(text, (String) other);
    }

    static boolean startsWith(String text, String prefix, int start) {
        if (start < 0 || start > text.length() - prefix.length()) {
            return false;
        }
        for (int at = 0; at < prefix.length(); at++) {
            if (text.charAt(start + at) != prefix.charAt(at)) {
                return false;
            }
        }
        return true;
    }

    static boolean startsWith(String text, String prefix) {
        return startsWith(text, prefix, 0);
    }

    static boolean endsWith(String text, String suffix) {
        return startsWith(text, suffix, text.length() - suffix.length());
    }

    static boolean contains(String text, CharSequence part) {
        return indexOf(text, part.toString(), 0) >= 0;
    }

    static int indexOf(String text, String part) {
        return indexOf(text, part, 0);
    }

    static int indexOf(String text, String part, int from) {
        for (int at = Math.clamp(from, 0, text.length()); at <= text.length() - part.length(); at++) {
            if (startsWith(text, part, at)) {
                return at;
            }
        }
        return -1;
    }

    static int indexOf(String text, int point) {
        return indexOf(text, point, 0);
    }

    static int indexOf(String text, int point, int from) {
        for (int at = Math.max(from, 0); at < text.length(); at++) {
            if (isAt(text, point, at)) {
                return at;
            }
        }
        return -1;
    }

    static int lastIndexOf(String text, int point) {
        int at = text.length() - 1;
        while (at >= 0 && !isAt(text, point, at)) {
            at--;
        }
        return at;
    }

    /** A surrogate is found both by itself and as part of its code point. */
    private static boolean isAt(String text, int point, int at) {
        return text.charAt(at) == point || codePointAt(text, at) == point;
    }
}
