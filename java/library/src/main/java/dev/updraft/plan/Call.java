package dev.updraft.plan;

import dev.updraft.engine.Graph;
import dev.updraft.engine.Task;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** The graph of one call site of {@code Updraft.run}. It stays the same object while the calls mean the same. */
final class Call {
    static final String GRAPH = "run";
    static final String TASK = "t0";

    private Captures captures;
    private Graph graph;

    Call(Graph first) {
        graph = first;
        captures = new Captures(first.tasks().getFirst().code().getClass());
    }

    /** Returns the graph for another call. */
    Graph bind(Object code, Object[] arguments) {
        Task last = graph.tasks().getFirst();
        boolean same = last.code().getClass() == code.getClass()
                && last.arguments().length == arguments.length
                && captures.match(last.code(), code);
        for (int i = 0; i < arguments.length; i++) {
            same = same && Captures.isSame(arguments[i], last.arguments()[i]);
        }
        if (last.code().getClass() != code.getClass()) {
            captures = new Captures(code.getClass());
        }
        if (!same) {
            List<Task> tasks = List.of(new Task(TASK, code, arguments));
            graph = new Graph(GRAPH, tasks, List.of(), List.of(), graph.consumed(), true);
        }
        return graph;
    }

    /** Returns what a call is given, if its code is of the class that was bound last. */
    List<@Nullable Object> operands(Object code, Object[] arguments) {
        boolean isSameClass = code.getClass() == graph.tasks().getFirst().code().getClass();
        List<@Nullable Object> operands = isSameClass ? captures.of(code) : new ArrayList<>();
        Collections.addAll(operands, arguments);
        return operands;
    }
}
