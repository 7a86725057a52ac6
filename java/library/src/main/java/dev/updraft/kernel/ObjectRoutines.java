package dev.updraft.kernel;

import java.util.Arrays;
import java.util.Locale;
import java.util.function.IntPredicate;
import java.util.function.IntUnaryOperator;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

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

    static int lastIndexOf(String text, String part) {
        int at = text.length() - part.length();
        while (at >= 0 && !startsWith(text, part, at)) {
            at--;
        }
        return Math.max(at, -1);
    }

    static boolean contentEquals(String text, CharSequence other) {
        return equals(text, other.toString());
    }

    static boolean equalsIgnoreCase(String text, @Nullable String other) {
        return other != null && text.length() == other.length() && compareToIgnoreCase(text, other) == 0;
    }

    static int compareToIgnoreCase(String text, String other) {
        for (int at = 0; at < Math.min(text.length(), other.length()); at++) {
            int difference = text.charAt(at) == other.charAt(at) ? 0 : lower(text.charAt(at)) - lower(other.charAt(at));
            if (difference != 0) {
                return difference;
            }
        }
        return text.length() - other.length();
    }

    static String trim(String text) {
        return without(text, unit -> unit <= ' ');
    }

    static String strip(String text) {
        return without(text, Character::isWhitespace);
    }

    static boolean isBlank(String text) {
        return strip(text).isEmpty();
    }

    private static String without(String text, IntPredicate isSpace) {
        int start = 0;
        int end = text.length();
        while (start < end && isSpace.test(text.charAt(start))) {
            start++;
        }
        while (start < end && isSpace.test(text.charAt(end - 1))) {
            end--;
        }
        return text.substring(start, end);
    }

    static String replace(String text, char old, char replacement) {
        return mapped(text, unit -> unit == old ? replacement : unit);
    }

    static String toLowerCase(String text) {
        return toLowerCase(text, Locale.getDefault());
    }

    static String toLowerCase(String text, Locale locale) {
        requireUsualCases(locale);
        return mapped(text, ObjectRoutines::lower);
    }

    static String toUpperCase(String text) {
        return toUpperCase(text, Locale.getDefault());
    }

    static String toUpperCase(String text, Locale locale) {
        requireUsualCases(locale);
        return mapped(text, unit -> isLetter(unit, 'a') ? unit - 'a' + 'A' : unit);
    }

    private static int lower(int unit) {
        return isLetter(unit, 'A') ? unit - 'A' + 'a' : unit;
    }

    /** Beyond ASCII a letter's other case may depend on its neighbours, or be several letters. */
    private static boolean isLetter(int unit, char first) {
        Bailout.unless(unit < 128, "it changes or ignores the case of text that is not ASCII", "Do that on the host.");
        return unit >= first && unit <= first + 'z' - 'a';
    }

    private static void requireUsualCases(Locale locale) {
        Bailout.unless(
                !locale.getLanguage().equals("tr") && !locale.getLanguage().equals("az"),
                "it changes the case of text in a language that has a dotless i",
                "Pass Locale.ROOT.");
    }

    private static String mapped(String text, IntUnaryOperator change) {
        char[] units = new char[text.length()];
        for (int at = 0; at < units.length; at++) {
            units[at] = (char) change.applyAsInt(text.charAt(at));
        }
        return viewOf(units);
    }

    /** The constructors of {@link String} with these parameters come here too. */
    static String valueOf(char[] units) {
        return viewOf(units.clone());
    }

    static String valueOf(char[] units, int start, int count) {
        Bailout.unless(
                start >= 0 && count >= 0 && count <= units.length - start,
                "it makes a string of a wrong range",
                "Correct the range.");
        return viewOf(Arrays.copyOfRange(units, start, start + count));
    }

    /** The compiler gives a string whose characters stay in the array. */
    private static String viewOf(char[] units) {
        return new String(units);
    }

    /** A surrogate is found both by itself and as part of its code point. */
    private static boolean isAt(String text, int point, int at) {
        return text.charAt(at) == point || codePointAt(text, at) == point;
    }
}
