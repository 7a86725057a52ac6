package dev.updraft.launcher;

import java.util.Objects;
import org.jspecify.annotations.Nullable;
import org.junit.platform.engine.TestExecutionResult;
import org.junit.platform.engine.support.descriptor.ClassSource;
import org.junit.platform.engine.support.descriptor.MethodSource;
import org.junit.platform.launcher.TestExecutionListener;
import org.junit.platform.launcher.TestIdentifier;
import org.junit.platform.launcher.TestPlan;

/** Turns JUnit's tree of events into a {@link Report}'s classes and tests. */
final class ReportingListener implements TestExecutionListener {
    private final Report report;
    private final String headingSuffix;
    private @Nullable TestPlan plan;

    ReportingListener(Report report, String headingSuffix) {
        this.report = report;
        this.headingSuffix = headingSuffix;
    }

    @Override
    public void testPlanExecutionStarted(TestPlan started) {
        plan = started;
    }

    @Override
    public void executionSkipped(TestIdentifier test, String reason) {
        add(test, Outcome.skipped(name(test), reason));
    }

    @Override
    public void executionFinished(TestIdentifier test, TestExecutionResult result) {
        Throwable thrown = result.getThrowable().orElse(null);
        // A class is reported as a test only if it fails as a whole, as when its set-up throws.
        if (thrown != null) {
            boolean aborted = result.getStatus() == TestExecutionResult.Status.ABORTED;
            add(test, aborted ? Outcome.skipped(name(test), thrown.toString()) : Outcome.threw(name(test), thrown));
        } else if (test.isTest()) {
            add(test, Outcome.passed(name(test)));
        }
        if (outermostClass(test).equals(test)) {
            report.endClass();
        }
    }

    private void add(TestIdentifier test, Outcome outcome) {
        TestIdentifier owner = outermostClass(test);
        String name = owner.getSource().orElse(null) instanceof ClassSource source
                ? source.getClassName()
                : owner.getDisplayName();
        report.add(name + headingSuffix, outcome);
    }

    /** Returns the ancestor just below the engine. */
    private TestIdentifier outermostClass(TestIdentifier test) {
        return Objects.requireNonNull(plan)
                .getParent(test)
                .filter(parent -> parent.getParentId().isPresent())
                .map(this::outermostClass)
                .orElse(test);
    }

    private static String name(TestIdentifier test) {
        String shown = test.getDisplayName();
        if (test.getSource().orElse(null) instanceof MethodSource source) {
            String method = source.getMethodName();
            return shown.startsWith(method + "(") ? method : shown.startsWith(method) ? shown : method + " " + shown;
        }
        return shown;
    }
}
