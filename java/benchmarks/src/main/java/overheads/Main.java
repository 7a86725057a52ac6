package overheads;

import static uk.ac.manchester.tornado.api.enums.DataTransferMode.EVERY_EXECUTION;

import dev.updraft.Bindings;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.stream.IntStream;
import uk.ac.manchester.tornado.api.GridScheduler;
import uk.ac.manchester.tornado.api.ImmutableTaskGraph;
import uk.ac.manchester.tornado.api.KernelContext;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.TornadoExecutionPlan;
import uk.ac.manchester.tornado.api.TornadoExecutionResult;
import uk.ac.manchester.tornado.api.WorkerGrid;
import uk.ac.manchester.tornado.api.WorkerGrid1D;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;

/**
 * Measures plans beyond the yardstick's rows, and checks every result.
 *
 * <p>The arguments are names of measurements; with none, those that need little time and memory run.
 */
public final class Main {
    private static final int SMALL = 1024;
    private static final long WARM_UP_NANOS = 300_000_000;
    private static final long TIMING_NANOS = 500_000_000;

    private Main() {}

    /**
     * Runs measurements.
     *
     * @param args any of graphs, scalars, rebind, plans, async, stalls, heap, flat and huge
     * @throws Exception if a result is wrong
     */
    public static void main(String[] args) throws Exception {
        for (String name : args.length > 0 ? args : new String[] {"graphs", "scalars", "rebind", "plans", "async"}) {
            String result = switch (name) {
                case "graphs" -> graphs();
                case "scalars" -> scalars();
                case "rebind" -> rebind();
                case "plans" -> micros(median(Main::shortLivedPlan)) + " to create, execute and close one";
                case "async" -> async();
                case "stalls" -> stalls();
                case "heap" -> heap();
                case "flat" -> flat();
                case "huge" -> huge();
                default -> throw new IllegalArgumentException("There is no measurement named " + name);
            };
            System.out.println(name + "\t" + result);
        }
    }

    /** A step of a language model: 18 graphs that hand their state on, 148 launches and one small upload a graph. */
    private static String graphs() throws Exception {
        IntArray[] state = {new IntArray(SMALL), new IntArray(SMALL)};
        IntArray amount = new IntArray(1);
        GridScheduler grids = new GridScheduler();
        ImmutableTaskGraph[] graphs = new ImmutableTaskGraph[18];
        int launches = 0;
        for (int index = 0; index < graphs.length; index++) {
            TaskGraph graph = new TaskGraph("layer" + index).transferToDevice(EVERY_EXECUTION, amount);
            if (index > 0) {
                graph.consumeFromDevice("layer" + (index - 1), state[0], state[1]);
            }
            for (int task = 0; task < (index < 2 ? 10 : 8); task++, launches++) {
                graph.task(
                        "t" + task,
                        Kernels::rotateAndAdd,
                        new KernelContext(),
                        state[task % 2],
                        amount,
                        state[1 - task % 2]);
                WorkerGrid grid = new WorkerGrid1D(SMALL);
                grid.setLocalWork(128, 1, 1);
                grids.addWorkerGrid("layer" + index + ".t" + task, grid);
            }
            graphs[index] = graph.persistOnDevice(state[0], state[1]).snapshot();
        }
        try (TornadoExecutionPlan plan = new TornadoExecutionPlan(graphs)) {
            Callable<TornadoExecutionResult> step = () -> {
                for (int index = 0; index < graphs.length - 1; index++) {
                    plan.withGraph(index).withGridScheduler(grids).execute();
                }
                return plan.withGraph(graphs.length - 1)
                        .withGridScheduler(grids)
                        .execute();
            };
            long nanos = median(step);
            amount.set(0, 3);
            step.call().transferToHost(state[0]);
            Kernels.expect(3 * launches, state[0]);
            return micros(nanos) + " a step of " + graphs.length + " graphs and " + launches + " launches";
        }
    }

    private static final class Offset {
        int amount;

        void add(IntArray in, IntArray out) {
            Kernels.add(in, out, amount);
        }
    }

    private static String scalars() throws Exception {
        IntArray out = new IntArray(SMALL);
        Offset offset = new Offset();
        TaskGraph graph = new TaskGraph("g")
                .task("t", offset::add, new IntArray(SMALL), out)
                .persistOnDevice(out);
        try (TornadoExecutionPlan plan = new TornadoExecutionPlan(graph.snapshot())) {
            long nanos = median(() -> {
                offset.amount++;
                return plan.execute();
            });
            plan.execute().transferToHost(out);
            Kernels.expect(offset.amount, out);
            return micros(nanos) + " a launch whose field has changed";
        }
    }

    private static String rebind() throws Exception {
        IntArray in = new IntArray(SMALL);
        IntArray out = new IntArray(SMALL);
        IntArray[] outs = {new IntArray(SMALL), new IntArray(SMALL + 64)};
        Bindings first = Bindings.of(in, Kernels.filled(SMALL, 1)).and(out, outs[0]);
        Bindings second = Bindings.of(in, Kernels.filled(SMALL + 64, 2)).and(out, outs[1]);
        try (TornadoExecutionPlan plan =
                new TornadoExecutionPlan(Kernels.roundTrip(in, out, 5).snapshot())) {
            long nanos = median(() -> List.of(plan.execute(first), plan.execute(second)));
            Kernels.expect(6, outs[0]);
            Kernels.expect(7, outs[1]);
            return micros(nanos / 2) + " a round trip on other arrays of another length";
        }
    }

    private static Object shortLivedPlan() throws Exception {
        IntArray out = new IntArray(SMALL);
        try (var plan = new TornadoExecutionPlan(
                Kernels.roundTrip(new IntArray(SMALL), out, 5).snapshot())) {
            plan.execute();
        }
        Kernels.expect(5, out);
        return out;
    }

    /** One plan only uploads and the other only downloads, so together they can use both directions of the bus. */
    private static String async() throws Exception {
        int size = 1 << 24;
        IntArray sum = new IntArray(1);
        IntArray in = Kernels.filled(size, 1);
        IntArray out = new IntArray(size);
        TaskGraph up = new TaskGraph("up")
                .transferToDevice(EVERY_EXECUTION, in)
                .task("t", Kernels::sum, in, sum)
                .transferToHost(EVERY_EXECUTION, sum);
        TaskGraph down =
                new TaskGraph("down").task("t", Kernels::add, in, out, 1).transferToHost(EVERY_EXECUTION, out);
        try (var first = new TornadoExecutionPlan(up.snapshot());
                var second = new TornadoExecutionPlan(down.snapshot())) {
            long inTurn = median(() -> List.of(first.execute(), second.execute()));
            long together = median(() -> CompletableFuture.allOf(first.executeAsync(), second.executeAsync())
                    .get());
            Kernels.expect(size, sum);
            Kernels.expect(2, out);
            return micros(together) + " for two plans together, " + micros(inTurn) + " in turn";
        }
    }

    /** A plan is tuned in its first second, and no execution should wait for the compiler meanwhile. */
    private static String stalls() throws Exception {
        int side = 512;
        IntArray in = Kernels.filled(side * side, 2);
        IntArray out = new IntArray(side * side);
        TaskGraph graph =
                new TaskGraph("g").task("t", Kernels::square, in, out, side).persistOnDevice(out);
        try (TornadoExecutionPlan plan = new TornadoExecutionPlan(graph.snapshot())) {
            plan.execute();
            long[] nanos = sample(plan::execute, 2 * TIMING_NANOS);
            plan.execute().transferToHost(out);
            Kernels.expect(4 * side, out);
            return micros(nanos[nanos.length - 1]) + " at worst, " + micros(nanos[nanos.length / 2]) + " as a rule";
        }
    }

    private static String heap() throws Exception {
        int size = 1 << 26;
        float[] x = new float[size];
        float[] y = new float[size];
        float[] out = new float[size];
        Arrays.fill(x, 3);
        TaskGraph graph = new TaskGraph("g")
                .transferToDevice(EVERY_EXECUTION, x, y)
                .task("t", Kernels::saxpy, 2f, x, y, out)
                .transferToHost(EVERY_EXECUTION, out);
        try (TornadoExecutionPlan plan = new TornadoExecutionPlan(graph.snapshot())) {
            long nanos = median(plan::execute);
            Arrays.fill(y, 1);
            plan.execute();
            if (IntStream.range(0, size).anyMatch(i -> out[i] != 7)) {
                throw new IllegalStateException("saxpy is wrong");
            }
            return micros(nanos) + String.format(Locale.ROOT, " for saxpy on float[], %.1f GB/s", 12.0 * size / nanos);
        }
    }

    private static String flat() throws Exception {
        IntArray out = new IntArray(SMALL);
        List<Footprint> footprints = new ArrayList<>();
        try (var plan = new TornadoExecutionPlan(
                Kernels.roundTrip(new IntArray(SMALL), out, 5).snapshot())) {
            for (int quarter = 0; quarter < 4; quarter++) {
                for (int turn = 0; turn < 2500; turn++) {
                    shortLivedPlan();
                    for (int execution = 0; execution < 100; execution++) {
                        plan.execute();
                    }
                }
                footprints.add(Footprint.measure());
            }
        }
        Kernels.expect(5, out);
        return "after each quarter of 1000000 executions and 10000 plans: " + footprints;
    }

    /** Five arrays of 4 GiB. The JVM needs {@code -XX:MaxDirectMemorySize=24g}. */
    private static String huge() throws Exception {
        IntArray last = Kernels.filled(1 << 30, 1);
        TaskGraph graph = new TaskGraph("g");
        for (int task = 0; task < 4; task++) {
            IntArray next = new IntArray(last.getSize());
            graph.task("t" + task, Kernels::add, last, next, 1).persistOnDevice(next);
            last = next;
        }
        try (TornadoExecutionPlan plan = new TornadoExecutionPlan(graph.snapshot())) {
            plan.execute().transferToHost(last);
            Kernels.expect(5, last);
            return (plan.getCurrentDeviceMemoryUsage() >> 30) + " GiB on the device";
        }
    }

    private static long median(Callable<?> action) throws Exception {
        action.call();
        sample(action, WARM_UP_NANOS);
        long[] nanos = sample(action, TIMING_NANOS);
        return nanos[nanos.length / 2];
    }

    private static long[] sample(Callable<?> action, long budget) throws Exception {
        long[] nanos = new long[200_000];
        int count = 0;
        for (long end = System.nanoTime() + budget; count < nanos.length && System.nanoTime() < end; count++) {
            long start = System.nanoTime();
            action.call();
            nanos[count] = System.nanoTime() - start;
        }
        return Arrays.stream(nanos, 0, count).sorted().toArray();
    }

    private static String micros(long nanos) {
        return String.format(Locale.ROOT, "%.1f us", nanos / 1e3);
    }
}
