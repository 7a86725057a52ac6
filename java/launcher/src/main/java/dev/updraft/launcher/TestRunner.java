package dev.updraft.launcher;

import dev.updraft.Updraft;
import java.lang.reflect.Method;
import java.util.List;
import org.junit.platform.commons.support.HierarchyTraversalMode;
import org.junit.platform.commons.support.ReflectionSupport;
import org.junit.platform.engine.DiscoverySelector;
import org.junit.platform.engine.discovery.DiscoverySelectors;
import org.junit.platform.launcher.core.LauncherDiscoveryRequestBuilder;
import org.junit.platform.launcher.core.LauncherFactory;
import uk.ac.manchester.tornado.api.runtime.TornadoRuntimeProvider;

/** What {@code tornado-test} runs. */
public final class TestRunner {
    private static final String OWN_TESTS = "dev.updraft.device";

    private TestRunner() {}

    /** Takes the name of a {@link Report.Detail}, then the tests as {@code Class} or {@code Class#method}. */
    public static void main(String[] args) {
        var report = new Report(System.out, Report.Detail.valueOf(args[0]));
        List<String> tests = List.of(args).subList(1, args.length);
        if (tests.isEmpty()) {
            run(List.of(DiscoverySelectors.selectPackage(OWN_TESTS)), "", report);
        }
        tests.forEach(test -> run(test, report));
        report.printTotals();
        System.out.println("Device: "
                + DeviceList.name(TornadoRuntimeProvider.getTornadoRuntime().getDefaultDevice()));
        System.out.println(
                "Kernel launches: " + Updraft.kernelLaunches() + ", tasks run on the JVM: " + Updraft.jvmTaskRuns());
        // A thread that a test left behind must not keep the command alive.
        System.exit(report.passed() ? 0 : 1);
    }

    /** Runs the tests that {@code test} names. Naming none is a failure, so that a typing error cannot pass. */
    static void run(String test, Report report) {
        String[] parts = test.strip().split("\\s*#\\s*", 2);
        Class<?> type;
        try {
            type = Class.forName(parts[0], false, TestRunner.class.getClassLoader());
        } catch (ClassNotFoundException | LinkageError e) {
            report.refuse(test, "The class cannot be loaded (" + e + "). Is its folder or jar given with -cp?");
            return;
        }
        int before = report.count();
        if (parts.length == 1) {
            run(List.of(DiscoverySelectors.selectClass(type)), "", report);
        } else {
            List<Method> methods = ReflectionSupport.findMethods(
                    type, method -> method.getName().equals(parts[1]), HierarchyTraversalMode.TOP_DOWN);
            run(
                    methods.stream()
                            .map(m -> DiscoverySelectors.selectMethod(type, m))
                            .toList(),
                    "#" + parts[1],
                    report);
        }
        if (report.count() == before) {
            report.refuse(test, "This names no JUnit test.");
        }
    }

    private static void run(List<? extends DiscoverySelector> selectors, String headingSuffix, Report report) {
        var request = LauncherDiscoveryRequestBuilder.request()
                .selectors(selectors)
                .configurationParameter("junit.vintage.discovery.issue.reporting.enabled", "false")
                .build();
        LauncherFactory.create().execute(request, new ReportingListener(report, headingSuffix));
    }
}
