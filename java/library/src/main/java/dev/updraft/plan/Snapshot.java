package dev.updraft.plan;

import dev.updraft.engine.Device;
import dev.updraft.engine.Graph;
import dev.updraft.engine.Task;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;
import org.jspecify.annotations.Nullable;
import uk.ac.manchester.tornado.api.WorkerGrid;
import uk.ac.manchester.tornado.api.exceptions.TornadoRuntimeException;

/**
 * A frozen graph that belongs to no plan yet.
 *
 * @param graph the graph, with nothing consumed, since producers are known by name until there is a plan
 * @param consumed what it adopts from other graphs
 * @param placements for each task, what the system properties said of it
 * @param libraryCalls the calls into vendors' libraries that it declares
 * @param hasGrid set once a plan gives one of its tasks a grid
 */
public record Snapshot(
        Graph graph,
        List<Consumption> consumed,
        List<Placement> placements,
        List<String> libraryCalls,
        AtomicBoolean hasGrid) {

    /**
     * An object that a graph adopts.
     *
     * @param object an array, or an object that holds arrays
     * @param producer the name of the graph that it comes from, if one was given
     */
    public record Consumption(Object object, @Nullable String producer) {}

    /**
     * Where a task runs, unless its plan says otherwise.
     *
     * @param device its device, or null for the best one, which may still be starting
     * @param grid its grid, if any
     */
    public record Placement(
            @Nullable Device device, @Nullable WorkerGrid grid) {}

    /** Returns the graph as an engine takes it, as a member of the given plan. */
    Graph within(List<Snapshot> plan) {
        if (!libraryCalls.isEmpty()) {
            throw new TornadoRuntimeException("Graph " + graph.name() + " calls " + libraryCalls
                    + ", and Updraft does not run library tasks. Write the operation as a Java task.");
        }
        List<Graph.Consumed> adopted = new ArrayList<>();
        for (Consumption consumption : consumed) {
            adopted.add(new Graph.Consumed(consumption.object(), indexOf(consumption.producer(), plan)));
        }
        List<Task> tasks = graph.tasks();
        return new Graph(
                graph.name(), tasks, graph.uploads(), graph.downloads(), List.copyOf(adopted), graph.inferTransfers());
    }

    private int indexOf(@Nullable String producer, List<Snapshot> plan) {
        if (producer == null || producer.equals(graph.name())) {
            return -1;
        }
        List<String> names = new ArrayList<>();
        for (Snapshot member : plan) {
            names.add(member.graph.name());
        }
        if (!names.contains(producer)) {
            throw new TornadoRuntimeException("Graph " + graph.name() + " consumes from '" + producer
                    + "', but the plan has only " + names + ". Put both graphs in one plan.");
        }
        return names.indexOf(producer);
    }
}
