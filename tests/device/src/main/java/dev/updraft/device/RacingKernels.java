package dev.updraft.device;

import static dev.updraft.device.PlanKernels.ints;
import static dev.updraft.device.PlanKernels.planOf;
import static uk.ac.manchester.tornado.api.enums.DataTransferMode.EVERY_EXECUTION;

import java.util.regex.Pattern;
import uk.ac.manchester.tornado.api.GridScheduler;
import uk.ac.manchester.tornado.api.KernelContext;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.TornadoExecutionPlan;
import uk.ac.manchester.tornado.api.WorkerGrid1D;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.annotations.Reduce;
import uk.ac.manchester.tornado.api.common.TornadoFunctions.Task2;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;

/** Kernels with and without races, and what {@code -Dupdraft.sanitize=true} must say of each. */
final class RacingKernels {
    private static final int GROUP = 8;
    private static final int THREADS = 2 * GROUP;

    private RacingKernels() {}

    static void noBarrier(KernelContext context, IntArray out) {
        int[] tile = context.allocateIntLocalArray(GROUP);
        tile[context.localIdx] = context.globalIdx;
        out.set(context.globalIdx, tile[context.localIdx / 2]);
    }

    static void withBarrier(KernelContext context, IntArray out) {
        int[] tile = context.allocateIntLocalArray(GROUP);
        tile[context.localIdx] = context.globalIdx;
        context.localBarrier();
        out.set(context.globalIdx, tile[context.localIdx / 2]);
    }

    static void acrossGroups(KernelContext context, IntArray out) {
        int old = out.get(context.localIdx);
        out.set(context.localIdx, old + 1);
    }

    static void twoRaces(KernelContext context, IntArray out) {
        noBarrier(context, out);
        acrossGroups(context, out);
    }

    static void divergent(KernelContext context, IntArray out) {
        if (context.localIdx < 3) {
            context.localBarrier();
            out.set(context.globalIdx, 1);
        } else {
            out.set(context.globalIdx, 2);
            context.localBarrier();
        }
    }

    static void scatter(IntArray to, IntArray out) {
        for (@Parallel int i = 0; i < to.getSize(); i++) {
            int old = out.get(i);
            out.set(to.get(i), old + 1);
        }
    }

    static void sum(IntArray in, @Reduce IntArray out) {
        for (@Parallel int i = 0; i < in.getSize(); i++) {
            out.set(0, out.get(0) + in.get(i));
        }
    }

    static void run() throws Exception {
        expectReport(outcomeOf(RacingKernels::noBarrier), "no barrier between them", "noBarrier");
        expectReport(outcomeOf(RacingKernels::acrossGroups), "different work-groups", "acrossGroups");
        expectReport(outcomeOf(RacingKernels::divergent), "the same barrier", "divergent");
        expectReport(outcomeOf(RacingKernels::scatter, 1), "depend on each other", "scatter");
        String both = outcomeOf(RacingKernels::twoRaces);
        expect(both, "no barrier between them");
        expect(both, "different work-groups");
        String ofTwoTasks = outcomeOf(RacingKernels::noBarrier, RacingKernels::acrossGroups);
        expect(ofTwoTasks, "in noBarrier");
        expect(ofTwoTasks, "in acrossGroups");
        expect(outcomeOf(RacingKernels::withBarrier), "last 11");
        expect(outcomeOf(RacingKernels::scatter, 0), "last 16");
        expect(outcomeOf(RacingKernels::sum, 0), "first 120");
    }

    @SafeVarargs
    private static String outcomeOf(Task2<KernelContext, IntArray>... kernels) throws Exception {
        IntArray out = ints(THREADS, i -> i);
        var grid = new WorkerGrid1D(THREADS);
        grid.setLocalWork(GROUP, 1, 1);
        TaskGraph graph = new TaskGraph("g").transferToDevice(EVERY_EXECUTION, out);
        var scheduler = new GridScheduler();
        for (int i = 0; i < kernels.length; i++) {
            graph.task("t" + i, kernels[i], new KernelContext(), out);
            scheduler.addWorkerGrid("g.t" + i, grid);
        }
        try (TornadoExecutionPlan plan = planOf(graph.transferToHost(EVERY_EXECUTION, out))) {
            return outcomeOf(plan.withGridScheduler(scheduler), out);
        }
    }

    private static String outcomeOf(Task2<IntArray, IntArray> task, int shift) throws Exception {
        IntArray in = ints(THREADS, i -> (i + shift) % THREADS);
        IntArray out = ints(THREADS, i -> i);
        TaskGraph graph =
                new TaskGraph("g").transferToDevice(EVERY_EXECUTION, in, out).task("t", task, in, out);
        try (TornadoExecutionPlan plan = planOf(graph.transferToHost(EVERY_EXECUTION, out))) {
            return outcomeOf(plan, out);
        }
    }

    private static String outcomeOf(TornadoExecutionPlan plan, IntArray out) {
        try {
            plan.execute();
            return "first " + out.get(0) + ", last " + out.get(THREADS - 1);
        } catch (RuntimeException report) {
            return report.toString();
        }
    }

    private static void expectReport(String outcome, String cause, String method) {
        expect(outcome, cause);
        Pattern frame = Pattern.compile(method + "\\(RacingKernels\\.java:\\d+\\)");
        if (frame.matcher(outcome)
                        .results()
                        .map(match -> match.group())
                        .distinct()
                        .count()
                != 2) {
            throw new AssertionError("expected two lines of " + method + " in: " + outcome);
        }
    }

    private static void expect(String outcome, String part) {
        if (!outcome.contains(part)) {
            throw new AssertionError("expected '" + part + "' in: " + outcome);
        }
    }
}
