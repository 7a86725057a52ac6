package dev.updraft.launcher;

import java.util.Arrays;
import java.util.Locale;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** How one test ended: its verdict, what is printed in brackets, and why it did not pass. */
record Outcome(String test, Verdict verdict, String label, String reason) {
    enum Verdict {
        PASSED,
        FAILED,
        UNSUPPORTED
    }

    /** Tests written for TornadoVM skip themselves by throwing exceptions with names like these. */
    private static final Pattern SKIP =
            Pattern.compile("(?:Tornado(?:VM|Device)?|(?=SPIRV))(\\w+)NotSupported|TornadoNo(\\w+)PlatformException");

    private static final int FRAMES_SHOWN = 6;

    static Outcome passed(String test) {
        return new Outcome(test, Verdict.PASSED, "PASS", "");
    }

    static Outcome skipped(String test, String reason) {
        return new Outcome(test, Verdict.UNSUPPORTED, "UNSUPPORTED", reason);
    }

    static Outcome failed(String test, String reason) {
        return new Outcome(test, Verdict.FAILED, "FAILED", reason);
    }

    static Outcome threw(String test, Throwable thrown) {
        Matcher skip = SKIP.matcher(thrown.getClass().getSimpleName());
        if (skip.matches()) {
            String feature = skip.group(skip.group(1) == null ? 2 : 1).toUpperCase(Locale.ROOT);
            return new Outcome(test, Verdict.UNSUPPORTED, feature + " UNSUPPORTED", thrown.toString());
        }
        var reason = new StringBuilder(thrown.toString());
        Arrays.stream(thrown.getStackTrace())
                .takeWhile(frame -> !frame.getClassName().equals(TestRunner.class.getName()))
                .filter(frame -> !frame.getClassName().matches("(org\\.junit|java|jdk)\\..*"))
                .limit(FRAMES_SHOWN)
                .forEach(frame -> reason.append("\nat ").append(frame));
        if (thrown.getCause() != null) {
            reason.append("\nCaused by: ").append(thrown.getCause());
        }
        return failed(test, reason.toString());
    }
}
