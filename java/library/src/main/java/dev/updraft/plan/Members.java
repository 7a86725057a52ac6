package dev.updraft.plan;

import dev.updraft.engine.Session;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.List;
import uk.ac.manchester.tornado.api.GridScheduler;
import uk.ac.manchester.tornado.api.exceptions.TornadoRuntimeException;

/** The graphs of a plan, and which of them are selected. Any thread may select and search. */
final class Members {
    private static final int TASKS_SHOWN = 20;

    final List<Member> all;

    /** The index of a graph, or {@link Session#ALL_GRAPHS}. */
    volatile int selection = Session.ALL_GRAPHS;

    Members(List<Snapshot> snapshots) {
        if (snapshots.isEmpty()) {
            throw new TornadoRuntimeException("A plan needs at least one graph. Pass it taskGraph.snapshot().");
        }
        List<Member> members = new ArrayList<>();
        for (Snapshot snapshot : snapshots) {
            members.add(new Member(snapshot, snapshots));
        }
        all = List.copyOf(members);
    }

    /** Returns an index that the user gave, if there is such a graph. */
    int checked(int graph) {
        Require.index(graph, all.size(), "graph");
        return graph;
    }

    /** Returns one graph, or all for {@link Session#ALL_GRAPHS}. */
    List<Member> selected(int graph) {
        return graph == Session.ALL_GRAPHS ? all : List.of(all.get(graph));
    }

    /** Returns the graphs that have a task named {@code "graph.task"}. There are several if graphs share a name. */
    List<Member> withTask(String task) {
        List<Member> found = withAnyOf(List.of(task));
        if (found.isEmpty()) {
            throw new TornadoRuntimeException("The plan has no task '" + task + "'. " + taskList());
        }
        return found;
    }

    /** Returns the graphs that a scheduler has a grid for. There must be one. */
    List<Member> namedBy(GridScheduler scheduler) {
        List<Member> found = withAnyOf(scheduler.keySet());
        if (found.isEmpty()) {
            throw new TornadoRuntimeException(
                    "The grid scheduler names " + scheduler.keySet() + ", none of which is in the plan. " + taskList());
        }
        return found;
    }

    /** Tells whether the selected graphs have a scheduler already, as they do in programs that set it at every step. */
    @SuppressWarnings("ReferenceEquality") // Schedulers are held by reference.
    boolean areScheduledBy(int selected, GridScheduler scheduler) {
        for (Member member : selected(selected)) {
            if (member.scheduler != scheduler) {
                return false;
            }
        }
        return true;
    }

    private List<Member> withAnyOf(Collection<String> tasks) {
        List<Member> found = new ArrayList<>();
        for (Member member : all) {
            if (!Collections.disjoint(tasks, member.taskNames)) {
                found.add(member);
            }
        }
        return found;
    }

    private String taskList() {
        List<String> names =
                all.stream().flatMap(member -> member.taskNames.stream()).toList();
        int shown = Math.min(names.size(), TASKS_SHOWN);
        return "Its tasks are " + String.join(", ", names.subList(0, shown)) + (shown < names.size() ? ", ..." : ".");
    }
}
