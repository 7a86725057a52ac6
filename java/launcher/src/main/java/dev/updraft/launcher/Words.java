package dev.updraft.launcher;

import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/** Converts between a list of arguments and one line of text. Quotes keep spaces within an argument. */
final class Words {
    private static final Pattern QUOTED = Pattern.compile("\"([^\"]*)\"|'([^']*)'");
    private static final Pattern WORD = Pattern.compile("(?:" + QUOTED + "|\\S)++");

    private Words() {}

    static List<String> split(String line) {
        return WORD.matcher(line)
                .results()
                .map(word -> QUOTED.matcher(word.group()).replaceAll("$1$2"))
                .toList();
    }

    /** Returns the words as a POSIX shell reads them. */
    static String forShell(List<String> words) {
        return words.stream()
                .map(word -> word.matches("[\\w@%+=:,./-]+") ? word : "'" + word.replace("'", "'\\''") + "'")
                .collect(Collectors.joining(" "));
    }

    /** Returns the word as the {@code java} command reads it from an argument file. */
    static String forArgumentFile(String word) {
        return '"' + word.replaceAll("[\\\\\"]", Matcher.quoteReplacement("\\") + "$0") + '"';
    }
}
