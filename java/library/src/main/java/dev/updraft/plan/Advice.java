package dev.updraft.plan;

import dev.updraft.config.KnownFlags;
import dev.updraft.engine.Log;
import dev.updraft.engine.Task;
import java.util.Collections;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;
import java.util.concurrent.atomic.AtomicBoolean;
import org.jspecify.annotations.Nullable;
import uk.ac.manchester.tornado.api.GridScheduler;

/** Notices about plans that are legal, but almost certainly not what was meant. Each kind is given once a process. */
final class Advice {
    static final AtomicBoolean ON_TRANSFERS = new AtomicBoolean();
    static final AtomicBoolean ON_GRIDS = new AtomicBoolean();

    private static final AtomicBoolean ON_FLAGS = new AtomicBoolean();

    private Advice() {}

    /** Points out the misspelt flags. */
    static void checkFlags() {
        if (!ON_FLAGS.getAndSet(true)) {
            for (String complaint : KnownFlags.complaints(System.getProperties().stringPropertyNames())) {
                Log.notice(complaint);
            }
        }
    }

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
                    hasData |= !Task.isScalar(argument) && !Task.isContext(argument);
                }
            }
        }
        if (hasData && !ON_TRANSFERS.getAndSet(true)) {
            Log.notice(
                    "Graph " + members.getLast().graph.name() + " has no transferToHost, so its results stay on the"
                            + " device. Name them in transferToHost(EVERY_EXECUTION, ...), or UNDER_DEMAND to fetch them later.");
        }
    }

    /** Points out a task of a graph that is about to run as one thread. */
    static void checkGrids(List<Member> members, Member member) {
        for (int task = 0; task < member.taskNames.size() && !ON_GRIDS.get(); task++) {
            if (member.grid(task) == null && hasContext(member.graph.tasks().get(task)) && !ON_GRIDS.getAndSet(true)) {
                String name = member.taskNames.get(task);
                GridScheduler scheduler = member.scheduler;
                Set<String> unmatched = new TreeSet<>(scheduler == null ? Set.of() : scheduler.keySet());
                members.forEach(other -> other.taskNames.forEach(unmatched::remove));
                Log.notice("Task " + name
                        + " takes a KernelContext or TileContext but has no grid, so it runs as one thread. "
                        + (unmatched.isEmpty()
                                ? "Put it in a plan, and call withGridScheduler(new GridScheduler(\"" + name
                                        + "\", grid))."
                                : "These grids match no task of the plan: " + unmatched + "."));
            }
        }
    }

    private static boolean hasContext(Task task) {
        List<@Nullable Object> operands = new Captures(task.code().getClass()).of(task.code());
        Collections.addAll(operands, task.arguments());
        for (Object operand : operands) {
            if (Task.isContext(operand)) {
                return true;
            }
        }
        return false;
    }
}
