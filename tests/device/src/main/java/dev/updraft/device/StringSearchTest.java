package dev.updraft.device;

import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;

class StringSearchTest {
    @Test
    void findsTheFirstOccurrenceOfACharacter() {
        Oracle.assertSameAsJvm(x -> (x % 2 == 0 ? "ACGTAé" : "").indexOf(x + 50));
    }

    @Test
    void findsCodePointsAndTheirSurrogates() {
        int[] wanted = {0x1F600, 0xD83D, 0xDE00, 'z', 0xF600, -1};
        Oracle.assertSameAsJvm(x -> "a\uD83D\uDE00z".indexOf(wanted[x % wanted.length]));
    }

    private static int digest(String word, int x) {
        return word.hashCode()
                + word.length()
                + (word.isEmpty() ? 0 : word.charAt(x % word.length()))
                + word.indexOf('7')
                + (word.equals("w17") ? 1000 : 0);
    }

    @Test
    void aStringArgumentIsData() {
        for (String word : List.of("w17", "w18", "", "na\u00efve", "\u4e16\u754c \ud800")) {
            Oracle.assertSameAsJvm(x -> digest(word, x));
        }
    }

    @Test
    void soAreTheStringsOfALongArray() {
        String[] words = IntStream.range(0, 1000)
                .mapToObj(i -> (i % 9 == 0 ? "\u4e16" : "w") + i / 2)
                .toArray(String[]::new);
        Oracle.assertSameAsJvm(
                x -> digest(words[x], x) + (words[x].equals(words[x + 1]) ? 5 : words[x].compareTo(words[999])));
        Oracle.assertSameAsJvm(x -> switch (words[x]) {
            case "w3" -> 1;
            case "w40" -> 2;
            default -> 3;
        });
        Oracle.assertThrowsLikeJvm(x -> words[x].charAt(x), 30);
    }

    @Test
    void partsOfAStringAreViews() {
        String text = "12345 bananas 67890".repeat(20);
        Map<String, Integer> counts = new HashMap<>();
        IntStream.range(0, 19).forEach(at -> counts.merge(text.substring(at, at + 3), 1, Integer::sum));
        Oracle.assertSameAsJvm(x -> counts.getOrDefault(text.substring(x).substring(1, 4), -1)
                + 10
                        * (int) text.substring(0, x)
                                .chars()
                                .filter(Character::isDigit)
                                .count()
                + (text.regionMatches(x - 3, "nanny", 0, x % 5 - 1) ? 10_000 : 0));
        Oracle.assertSameAsJvm(x -> Integer.parseInt(text.substring(19 * (x % 9), 19 * (x % 9) + 1 + x % 5)));
        Oracle.assertThrowsLikeJvm(x -> text.substring(x, 7).length(), 9);
    }

    @Test
    void stringsAreTrimmedAndChangeTheirCase() {
        String[] words = IntStream.range(0, 300)
                .mapToObj(i -> i % 3 == 0 ? "Ab" : " aB" + i + "b\t")
                .toArray(String[]::new);
        Oracle.assertSameAsJvm(x -> {
            String word = words[x];
            char[] letters = word.strip().toCharArray();
            letters[0]++;
            int kind = switch (x % 7 == 0 ? null : word) {
                case null -> 1;
                case "Ab" -> 2;
                default -> 3;
            };
            return kind
                    + 4 * word.compareToIgnoreCase("aB")
                    + word.trim().lastIndexOf("b")
                    + new String(letters).replace('b', 'c').hashCode()
                    + word.toUpperCase(Locale.ROOT).hashCode();
        });
    }
}
