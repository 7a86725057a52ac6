package dev.updraft.config;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.regex.Pattern;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;
import uk.ac.manchester.tornado.api.exceptions.TornadoRuntimeException;

class FlagsTest {
    private static final String FLAG = "tornado.test.flag";

    @AfterEach
    void clear() {
        System.clearProperty(FLAG);
    }

    @ParameterizedTest
    @CsvSource({"True,true", "' FALSE ',false", "'',true"})
    void booleansIgnoreCaseAndSpaces(String text, boolean expected) {
        System.setProperty(FLAG, text);
        assertEquals(expected, Flags.isOn(FLAG, !expected));
    }

    @Test
    void aBadValueNamesTheFlagAndWhatIsAllowed() {
        System.setProperty(FLAG, "ture");
        var failure = assertThrows(TornadoRuntimeException.class, () -> Flags.isOn(FLAG, false));
        assertEquals("-Dtornado.test.flag must be true or false, not 'ture'", failure.getMessage());
    }

    @Test
    void numbersMayHaveSpaces() {
        System.setProperty(FLAG, " 0 : 12 ");
        assertArrayEquals(new int[] {0, 12}, Flags.numbers(FLAG, ":", 2, 2, "b:d"));
    }

    @ParameterizedTest
    @ValueSource(strings = {"0", "0:", "0:1:2", "a:b", "-1:0", "0:99999999999"})
    void badNumbersAreRefused(String text) {
        System.setProperty(FLAG, text);
        assertThrows(TornadoRuntimeException.class, () -> Flags.numbers(FLAG, ":", 2, 2, "b:d"));
    }

    @ParameterizedTest
    @CsvSource({"512MB,512000000", "' 1 gb ',1000000000", "1.5GB,1500000000", "64kB,64000"})
    void sizesAreDecimal(String text, long bytes) {
        assertEquals(bytes, Sizes.parse(text, "The size"));
    }

    @ParameterizedTest
    @ValueSource(strings = {"", "MB", "12", "0MB", "-1GB", "1GiB", "1E999999999MB", "99999999999TB"})
    void badSizesAreRefused(String text) {
        var failure = assertThrows(TornadoRuntimeException.class, () -> Sizes.parse(text, "The size"));
        assertTrue(failure.getMessage().contains("KB, MB, GB or TB"), failure.getMessage());
    }

    @ParameterizedTest
    @CsvSource({"' ~/a b ',HOME/a b", "~,HOME", "~a,~a", "a/~/b,a/~/b"})
    void aTildeThatStartsAPathIsTheHomeFolder(String typed, String meant) {
        System.setProperty(FLAG, typed);
        assertEquals(meant.replace("HOME", System.getProperty("user.home")), Flags.path(FLAG));
    }

    @ParameterizedTest
    @CsvSource({
        "updraft.explian,-Dupdraft.explain?",
        "Updraft.Device,-Dupdraft.device?",
        "updraft.verbose,Its flags are"
    })
    void aMisspeltFlagIsNamed(String typed, String advice) {
        List<String> lines = KnownFlags.complaints(List.of("updraft.dump", typed, "user.home"));
        assertEquals(1, lines.size());
        assertTrue(
                lines.getFirst().startsWith("-D" + typed + " ")
                        && lines.getFirst().contains(advice),
                lines::toString);
    }

    @Test
    void theKnownFlagsAreTheDocumentedOnes() throws Exception {
        String page = Files.readString(Path.of(System.getProperty("updraft.root"), "docs", "configuration.md"));
        assertEquals(
                KnownFlags.NAMES,
                Pattern.compile("`(updraft(\\.[a-z]+)+)`")
                        .matcher(page)
                        .results()
                        .map(match -> match.group(1))
                        .distinct()
                        .sorted()
                        .toList());
    }
}
