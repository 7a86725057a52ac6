package dev.updraft.device;

import static dev.updraft.device.Oracle.assertSameAsJvm;
import static dev.updraft.device.Oracle.assertThrowsLikeJvm;

import java.util.EnumMap;
import java.util.EnumSet;
import java.util.Map;
import java.util.Set;
import org.junit.jupiter.api.Test;

/** Parts of the JDK that look at classes or at the insides of strings. */
final class JdkHelpersTest {
    enum Suit {
        CLUBS,
        HEARTS,
        SPADES
    }

    @Test
    void enumMapsAndSetsAreLookedUp() {
        Map<Suit, Integer> points = new EnumMap<>(Map.of(Suit.CLUBS, 3, Suit.SPADES, 5));
        Set<Suit> black = EnumSet.of(Suit.CLUBS, Suit.SPADES);
        assertSameAsJvm(x -> {
            Suit suit = Suit.values()[x % 3];
            return points.getOrDefault(suit, -1)
                    + (black.contains(suit) ? 10 : 0)
                    + 100 * EnumSet.of(Suit.HEARTS, suit).size();
        });
    }

    @Test
    void constantsAreFoundByName() {
        assertSameAsJvm(x -> Suit.valueOf(x % 2 == 0 ? "HEARTS" : "SPADES") == Suit.HEARTS ? 1 : 2);
        assertThrowsLikeJvm(x -> Suit.valueOf(x > 0 ? "CUPS" : "CLUBS") == Suit.CLUBS ? 1 : 2, 1);
    }

    @Test
    void stringsAreSearchedAndOrdered() {
        String text = "the cat sat on the mat";
        assertSameAsJvm(x -> {
            String word = x % 2 == 0 ? "at" : "the";
            return text.indexOf(word, x % 30 - 2)
                    + 100 * text.lastIndexOf('a' + x % 26)
                    + 10_000 * Integer.signum(word.compareTo("that"))
                    + (text.endsWith(word) ? 7 : word.toCharArray()[1]);
        });
    }
}
