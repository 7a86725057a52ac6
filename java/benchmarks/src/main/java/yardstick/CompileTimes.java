package yardstick;

import java.util.List;
import java.util.Locale;
import uk.ac.manchester.tornado.api.TornadoProfilerResult;
import uk.ac.manchester.tornado.api.exceptions.TornadoExecutionPlanException;

/** The {@code --compile} mode: what the first execution of each workload spends in Updraft's compiler and the driver's. */
final class CompileTimes {
    private CompileTimes() {}

    /** Returns whether every workload ran. */
    static boolean run(List<Job> jobs, Size size) {
        System.out.println("name\tupdraft_ms\tdriver_ms");
        for (Job job : jobs) {
            try (PlanRunner runner = new PlanRunner(job.name(), job.factory().apply(size), job.mode())) {
                TornadoProfilerResult first = runner.profile();
                System.out.printf(
                        Locale.ROOT,
                        "%s\t%.1f\t%.1f%n",
                        job.name(),
                        first.getTornadoCompilerTime() / 1e6,
                        first.getDriverInstallTime() / 1e6);
            } catch (TornadoExecutionPlanException e) {
                System.err.println(job.name() + ": " + e);
                return false;
            }
            System.gc(); // releases the workload's off-heap arrays
        }
        return true;
    }
}
