package yardstick;

import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.TornadoExecutionPlan;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.enums.DataTransferMode;
import uk.ac.manchester.tornado.api.exceptions.TornadoExecutionPlanException;
import uk.ac.manchester.tornado.api.types.arrays.FloatArray;

/** Runs one small saxpy, checks it and exits: time the whole process. Uses none of the harness. */
public final class Cold {
    private static final int N = 4096;

    private Cold() {}

    public static void saxpy(float a, FloatArray x, FloatArray y, FloatArray out) {
        for (@Parallel int i = 0; i < out.getSize(); i++) {
            out.set(i, a * x.get(i) + y.get(i));
        }
    }

    public static void main(String[] args) throws TornadoExecutionPlanException {
        FloatArray x = new FloatArray(N);
        FloatArray y = new FloatArray(N);
        FloatArray out = new FloatArray(N);
        for (int i = 0; i < N; i++) {
            x.set(i, i);
            y.set(i, N - i);
            out.set(i, Float.NaN);
        }
        TaskGraph graph = new TaskGraph("cold")
                .transferToDevice(DataTransferMode.EVERY_EXECUTION, x, y)
                .task("saxpy", Cold::saxpy, 2.5f, x, y, out)
                .transferToHost(DataTransferMode.EVERY_EXECUTION, out);
        try (TornadoExecutionPlan plan = new TornadoExecutionPlan(graph.snapshot())) {
            plan.execute();
        }
        boolean ok = true;
        for (int i = 0; i < N; i++) {
            ok &= out.get(i) == 2.5f * i + (N - i); // exact in float
        }
        System.out.println(ok ? "ok" : "WRONG");
        System.exit(ok ? 0 : 1);
    }
}
