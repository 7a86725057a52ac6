package dev.updraft.launcher;

import dev.updraft.launcher.Outcome.Verdict;
import java.io.PrintStream;
import java.util.ArrayList;
import java.util.List;

/** Prints the outcomes of tests in TornadoVM's format, class by class, and then the totals. */
final class Report {
    enum Detail {
        /** The failures and counts of each class. */
        FAILURES,
        /** Every test, after its class has ended, so that what the tests print does not break up the list. */
        TESTS,
        /** Every test, as it ends. */
        LIVE
    }

    private final PrintStream out;
    private final Detail detail;
    private final List<Outcome> all = new ArrayList<>();
    private final List<Outcome> ofClass = new ArrayList<>();
    private final List<String> failures = new ArrayList<>();
    private String className = "";

    Report(PrintStream out, Detail detail) {
        this.out = out;
        this.detail = detail;
    }

    synchronized void add(String owner, Outcome outcome) {
        if (!owner.equals(className)) {
            endClass();
            className = owner;
        }
        if (detail == Detail.LIVE) {
            if (ofClass.isEmpty()) {
                printHeading();
            }
            print(outcome);
        }
        ofClass.add(outcome);
        all.add(outcome);
        if (outcome.verdict() == Verdict.FAILED) {
            failures.add(owner.contains("#") ? owner : owner + "#" + outcome.test());
        }
    }

    /** Reports, as a failure, a test that could not even be started. */
    void refuse(String test, String reason) {
        add(test, Outcome.failed("discovery", reason));
        endClass();
    }

    synchronized void endClass() {
        if (ofClass.isEmpty()) {
            return;
        }
        if (detail != Detail.LIVE) {
            printHeading();
            ofClass.stream()
                    .filter(outcome -> detail == Detail.TESTS || outcome.verdict() == Verdict.FAILED)
                    .forEach(this::print);
        }
        out.println(counts(ofClass));
        ofClass.clear();
    }

    synchronized int count() {
        return all.size();
    }

    synchronized boolean passed() {
        return failures.isEmpty() && !all.isEmpty();
    }

    synchronized void printTotals() {
        endClass();
        long passed = count(all, Verdict.PASSED);
        long unsupported = count(all, Verdict.UNSUPPORTED);
        out.printf("%nTotal: [PASS] %d, [FAILED] %d, [UNSUPPORTED] %d%n", passed, failures.size(), unsupported);
        out.printf("Coverage [PASS/(PASS+FAIL)]: %.2f%%%n", 100.0 * passed / Math.max(1, passed + failures.size()));
        out.printf("Coverage [PASS/(PASS+FAIL+UNSUPPORTED)]: %.2f%%%n", 100.0 * passed / Math.max(1, all.size()));
        failures.forEach(test -> out.println("Failed: " + test));
    }

    private void printHeading() {
        out.println("Test: class " + className);
    }

    private void print(Outcome outcome) {
        out.println("\tRunning test: " + outcome.test() + " ................ [" + outcome.label() + "]");
        if (outcome.verdict() == Verdict.FAILED) {
            out.println("\t\t\\_[REASON] " + outcome.reason().replace("\n", "\n\t\t\t"));
        }
    }

    private static String counts(List<Outcome> outcomes) {
        return "Test ran: " + outcomes.size() + ", Failed: " + count(outcomes, Verdict.FAILED) + ", Unsupported: "
                + count(outcomes, Verdict.UNSUPPORTED);
    }

    private static long count(List<Outcome> outcomes, Verdict verdict) {
        return outcomes.stream().filter(outcome -> outcome.verdict() == verdict).count();
    }
}
