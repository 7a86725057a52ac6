package dev.updraft.device;

import java.util.function.Consumer;
import uk.ac.manchester.tornado.api.GridScheduler;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.TornadoExecutionPlan;
import uk.ac.manchester.tornado.api.WorkerGrid;
import uk.ac.manchester.tornado.api.WorkerGrid2D;
import uk.ac.manchester.tornado.api.enums.DataTransferMode;
import uk.ac.manchester.tornado.api.exceptions.TornadoExecutionPlanException;

/** Runs one {@code KernelContext} task. */
final class GridTasks {
    private GridTasks() {}

    /** Runs the task named "t" that {@code add} adds, in a row of groups, and copies {@code results} back. */
    static void run(int groups, int width, int height, Consumer<TaskGraph> add, Object... results) {
        TaskGraph graph = new TaskGraph("g");
        add.accept(graph);
        graph.transferToHost(DataTransferMode.EVERY_EXECUTION, results);
        WorkerGrid grid = new WorkerGrid2D(groups * width, height);
        grid.setLocalWork(width, height, 1);
        try (TornadoExecutionPlan plan = new TornadoExecutionPlan(graph.snapshot())) {
            plan.withGridScheduler(new GridScheduler("g.t", grid)).execute();
        } catch (TornadoExecutionPlanException e) {
            throw new IllegalStateException(e);
        }
    }
}
