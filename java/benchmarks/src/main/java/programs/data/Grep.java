package programs.data;

import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import programs.Job;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;

/** Runs the automaton of {@code ab+c[d-f]} over an Arrow-style column of 4M strings of 16 to 240 bytes. */
final class Grep {
    record Automaton(int[] transitions, int accepting) {
        boolean finds(byte[] text, int from, int to) {
            int state = 0;
            for (int i = from; i < to; i++) {
                state = transitions[state * 256 + (text[i] & 255)];
            }
            return state == accepting;
        }
    }

    static void filter(Automaton automaton, byte[] text, int[] offsets, boolean[] found) {
        for (@Parallel int line = 0; line < found.length; line++) {
            found[line] = automaton.finds(text, offsets[line], offsets[line + 1]);
        }
    }

    static Job job(boolean large) {
        int lines = large ? 1 << 22 : 1 << 12;
        int[] offsets = Gen.ints(lines + 1, i -> i == 0 ? 0 : 16 + Gen.below(2, i - 1, 225)), table = new int[5 * 256];
        Arrays.parallelPrefix(offsets, Integer::sum);
        byte[] text = Substring.text(offsets[lines]);
        for (int state = 0; state < 4; state++) {
            table[state * 256 + 'a'] = 1;
        }
        table[256 + 'b'] = table[512 + 'b'] = 2;
        table[512 + 'c'] = 3;
        Arrays.fill(table, 768 + 'd', 768 + 'g', 4);
        Arrays.fill(table, 1024, 1280, 4);
        var automaton = new Automaton(table, 4);
        boolean[] found = new boolean[lines];
        var pattern = Pattern.compile("ab+c[d-f]");
        return new Job(
                new TaskGraph("grep").task("filter", () -> filter(automaton, text, offsets, found)),
                () -> {
                    Gen.digest(IntStream.range(0, lines).filter(i -> found[i]).count());
                    return Gen.all(
                            lines,
                            i -> large && i % 31 != 0
                                    || found[i]
                                            == pattern.matcher(new String(
                                                            text,
                                                            offsets[i],
                                                            offsets[i + 1] - offsets[i],
                                                            StandardCharsets.ISO_8859_1))
                                                    .find());
                },
                found);
    }
}
