package programs.data;

import java.nio.charset.StandardCharsets;
import programs.Job;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;

/** Counts the occurrences of a six-byte needle in 512 MiB of text with 16 letters. */
final class Substring {
    static boolean occursAt(byte[] text, int at, byte[] needle) {
        for (int j = 0; j < needle.length; j++) {
            if (text[at + j] != needle[j]) {
                return false;
            }
        }
        return true;
    }

    static void count(byte[] text, byte[] needle, int[] result) {
        int count = 0;
        for (@Parallel int i = 0; i <= text.length - needle.length; i++) {
            if (occursAt(text, i, needle)) {
                count++;
            }
        }
        result[0] = count;
    }

    static byte[] text(int n) {
        byte[] text = new byte[n];
        Gen.each((n + 15) / 16, word -> {
            long bits = Gen.bits(1, word);
            for (int i = 16 * word; i < Math.min(n, 16 * word + 16); i++, bits >>>= 4) {
                text[i] = (byte) ('a' + (bits & 15));
            }
        });
        return text;
    }

    static Job job(boolean large) {
        String word = large ? "badged" : "bad";
        byte[] text = text(large ? 1 << 29 : 1 << 18), needle = word.getBytes(StandardCharsets.ISO_8859_1);
        int[] result = new int[1];
        return new Job(
                new TaskGraph("substring").task("count", () -> count(text, needle, result)),
                () -> {
                    String string = new String(text, StandardCharsets.ISO_8859_1);
                    int expected = 0;
                    for (int at = string.indexOf(word); at >= 0; at = string.indexOf(word, at + 1)) {
                        expected++;
                    }
                    Gen.digest(expected);
                    return result[0] == expected;
                },
                result);
    }
}
