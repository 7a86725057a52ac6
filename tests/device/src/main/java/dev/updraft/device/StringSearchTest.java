package dev.updraft.device;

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
}
