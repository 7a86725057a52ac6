package dev.updraft.plan;

import dev.updraft.engine.Log;
import dev.updraft.engine.Task;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;
import java.util.concurrent.atomic.AtomicBoolean;
import uk.ac.manchester.tornado.api.GridScheduler;
import uk.ac.manchester.tornado.api.KernelContext;

/** Notices about plans that are legal, but almost certainly not what was meant. Each kind is given once a process. */
final class Advice {
    static final AtomicBoolean ON_TRANSFERS = new AtomicBoolean();
    static final AtomicBoolean ON_GRIDS = new AtomicBoolean();

    private Advice() {}

    /** Points out a plan that works on arrays and names none as a result. */
    static void checkTransfers(List<Member> members) {
        boolean hasData = false;
        for (Member member : members) {
            if (member.graph.inferTransfers() || !member.graph.downloads().isEmpty()) {
                return;
            }
            hasData |= !member.graph.uploads().isEmpty();
            for (Task task : member.graph.tasks()) {
                for (Object argument : task.arguments()) {
                    hasData |= !Task.isScalar(argument) && !(argument instanceof KernelContext);
                }
            }
        }
        if (hasData && !ON_TRANSFERS.getAndSet(true)) {
            Log.notice(
                    "Graph " + members.getLast().graph.name() + " has no transferToHost, so its results stay on the"
                            + " device. Name them in transferToHost(EVERY_EXECUTION, ...), or UNDER_DEMAND to fetch them later.");
        }
    }

    /** Points out a task that would run as one thread, where a grid's name matches no task. */
    static void checkGrids(List<Member> members, GridScheduler scheduler) {
        Set<String> unmatched = new TreeSet<>(scheduler.keySet());
        for (Member member : members) {
            for (String task : member.taskNames) {
                unmatched.remove(task);
            }
        }
        for (Member member : unmatched.isEmpty() ? List.<Member>of() : members) {
            for (int task = 0; task < member.taskNames.size(); task++) {
                if (member.grid(task) == null
                        && takesContext(member.graph.tasks().get(task))
                        && !ON_GRIDS.getAndSet(true)) {
                    Log.notice(
                            "Task " + member.taskNames.get(task) + " takes a KernelContext but has no grid, so it runs"
                                    + " as one thread. These grids match no task of the plan: " + unmatched + ".");
                }
            }
        }
    }

    private static boolean takesContext(Task task) {
        for (Object argument : task.arguments()) {
            if (argument instanceof KernelContext) {
                return true;
            }
        }
        return false;
    }
}
