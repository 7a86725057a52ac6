package uk.ac.manchester.tornado.api;

import dev.updraft.plan.Require;
import java.util.Arrays;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/** Assigns grids to tasks, which are named {@code "graph.task"}. */
public class GridScheduler {
    private final Map<String, WorkerGrid> grids = new ConcurrentHashMap<>();

    /** Creates a scheduler with no grids. */
    public GridScheduler() {}

    /** Creates a scheduler with one task's grid. */
    public GridScheduler(String taskName, WorkerGrid grid) {
        put(taskName, grid);
    }

    /** Sets a task's grid. */
    public void addWorkerGrid(String taskName, WorkerGrid grid) {
        put(taskName, grid);
    }

    /** The name that {@link #addWorkerGrid} had in TornadoVM 1.0. */
    public void setWorkerGrid(String taskName, WorkerGrid grid) {
        put(taskName, grid);
    }

    private void put(String taskName, WorkerGrid grid) {
        grids.put(Require.given(taskName, "The name of the grid's task"), Require.given(grid, "The grid"));
    }

    /** Returns a task's grid, or null if it has none. */
    public @Nullable WorkerGrid get(String taskName) {
        return grids.get(taskName);
    }

    /** Tells whether a task of a graph has a grid. */
    public boolean contains(String graphName, String taskName) {
        return grids.containsKey(graphName + "." + taskName);
    }

    /** Returns the names of the tasks that have a grid. */
    public Set<String> keySet() {
        return grids.keySet();
    }

    @Override
    public String toString() {
        StringBuilder text = new StringBuilder();
        grids.forEach((name, grid) -> text.append(text.isEmpty() ? "" : " ")
                .append(name)
                .append("::GlobalWorkGroup=")
                .append(Arrays.toString(grid.getGlobalWork()))
                .append("::LocalWorkGroup=")
                .append(Arrays.toString(grid.getLocalWork())));
        return text.toString();
    }
}
