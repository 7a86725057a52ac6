package dev.updraft.plan;

import dev.updraft.engine.Device;
import dev.updraft.engine.Graph;
import dev.updraft.engine.Task;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicReference;
import org.jspecify.annotations.Nullable;
import uk.ac.manchester.tornado.api.WorkerGrid;
import uk.ac.manchester.tornado.api.exceptions.TornadoRuntimeException;

/**
 * A frozen graph that belongs to no plan yet.
 *
 * @param graph the graph, with nothing consumed, since producers are known by name until there is a plan
 * @param consumed what it adopts from other graphs
 * @param placements for each task, what the system properties said of it
 * @param libraryCalls the calls into vendors' libraries that it declares, and that no plan can run
 * @param hasGrid set once a plan gives one of its tasks a grid
 * @param lender leads to the plan that used it last
 */
public record Snapshot(
        Graph graph,
        List<Consumption> consumed,
        List<Placement> placements,
        List<String> libraryCalls,
        AtomicBoolean hasGrid,
        AtomicReference<@Nullable Lender> lender) {

    /**
     * An object that a graph adopts.
     *
     * @param object an array, or an object that holds arrays
     * @param producer the name of the graph that it comes from, if one was given
     * @param source that graph itself, if it was given, which may be in another plan
     */
    public record Consumption(
            Object object,
            @Nullable String producer,
            @Nullable Snapshot source) {}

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
                    + ", and Updraft has only the library tasks of CuBlas, CuBlasLt, CuDnn, CuFft, Cusparse and Cutlass."
                    + " Write the operation as a Java task.");
        }
        List<Graph.Consumed> adopted = new ArrayList<>();
        for (Consumption consumption : consumed) {
            Snapshot source = consumption.source();
            int producer = source != null ? source.indexIn(plan) : indexOf(consumption.producer(), plan);
            adopted.add(new Graph.Consumed(consumption.object(), producer));
        }
        List<Task> tasks = graph.tasks();
        return new Graph(
                graph.name(), tasks, graph.uploads(), graph.downloads(), List.copyOf(adopted), graph.inferTransfers());
    }

    /** Returns its position in a plan, or -1. */
    @SuppressWarnings("ReferenceEquality")
    int indexIn(List<Snapshot> plan) {
        int index = plan.size() - 1;
        while (index >= 0 && plan.get(index) != this) {
            index--;
        }
        return index;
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
            throw new TornadoRuntimeException(
                    "Graph " + graph.name() + " consumes from '" + producer + "', but the plan has only " + names
                            + ". Put both graphs in one plan, or pass the producer's snapshot.");
        }
        return names.indexOf(producer);
    }
}
