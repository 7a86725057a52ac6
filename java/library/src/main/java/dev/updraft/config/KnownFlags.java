package dev.updraft.config;

import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.stream.IntStream;

/** The names of Updraft's own system properties, so that a misspelt one is not ignored in silence. */
public final class KnownFlags {
    private static final String PREFIX = "updraft.";

    static final List<String> NAMES = List.of(
            "updraft.cache",
            "updraft.cache.dir",
            "updraft.checks",
            "updraft.device",
            "updraft.device.without",
            "updraft.dump",
            "updraft.dump.target",
            "updraft.explain",
            "updraft.explain.ir",
            "updraft.fusion",
            "updraft.interpreter",
            "updraft.library",
            "updraft.memory.shared",
            "updraft.overlap",
            "updraft.probe",
            "updraft.races",
            "updraft.recursion.depth",
            "updraft.sanitize",
            "updraft.schedule",
            "updraft.timeline",
            "updraft.tuning");

    /** The launcher and the builds set these. */
    private static final List<String> INTERNAL = List.of("updraft.home", "updraft.root", "updraft.version");

    /** A name that takes more edits than this to become a known one is probably not meant as that one. */
    private static final int MAX_EDITS = 3;

    private KnownFlags() {}

    /** Returns one line for each of the properties that looks like Updraft's and is not. */
    public static List<String> complaints(Collection<String> properties) {
        List<String> lines = new ArrayList<>();
        for (String name : properties) {
            if (name.regionMatches(true, 0, PREFIX, 0, PREFIX.length())
                    && !NAMES.contains(name)
                    && !INTERNAL.contains(name)) {
                String typed = name.toLowerCase(Locale.ROOT);
                String nearest = Collections.min(NAMES, Comparator.comparingInt(known -> edits(typed, known)));
                lines.add("-D" + name + " is not a flag of Updraft's, and has no effect. "
                        + (edits(typed, nearest) <= MAX_EDITS
                                ? "Did you mean -D" + nearest + "?"
                                : "Its flags are " + String.join(", ", NAMES) + "."));
            }
        }
        return lines;
    }

    /** Returns the Levenshtein distance. */
    private static int edits(String from, String to) {
        int[] row = IntStream.rangeClosed(0, to.length()).toArray();
        for (int i = 0; i < from.length(); i++) {
            int diagonal = row[0]++;
            for (int j = 1; j < row.length; j++) {
                int replaced = diagonal + (from.charAt(i) == to.charAt(j - 1) ? 0 : 1);
                diagonal = row[j];
                row[j] = Math.min(replaced, Math.min(row[j], row[j - 1]) + 1);
            }
        }
        return row[to.length()];
    }
}
