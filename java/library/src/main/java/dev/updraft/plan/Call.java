package dev.updraft.plan;

import dev.updraft.engine.Graph;
import dev.updraft.engine.Task;
import java.util.List;

/** The graph of one call site of {@code Updraft.run}. It stays the same object while the calls mean the same. */
final class Call {
    static final String GRAPH = "run";
    static final String TASK = "t0";

    private final Captures captures;
    private Graph graph;

    Call(Graph first) {
        graph = first;
        captures = new Captures(first.tasks().getFirst().code().getClass());
    }

    /** Returns the graph for another call, whose code is of the same class. */
    Graph bind(Object code, Object[] arguments) {
        Task last = graph.tasks().getFirst();
        boolean same = captures.match(last.code(), code);
        for (int i = 0; i < arguments.length; i++) {
            same &= Captures.isSame(arguments[i], last.arguments()[i]);
        }
        if (!same) {
            List<Task> tasks = List.of(new Task(TASK, code, arguments));
            graph = new Graph(GRAPH, tasks, List.of(), List.of(), graph.consumed(), true);
        }
        return graph;
    }
}
