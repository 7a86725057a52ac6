package yardstick;

import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;

/** The overhead workloads: dependent tasks that each add one to 4 KiB of ints, whatever the size. */
public final class Increments extends Workload {
    private static final int N = 1024;

    private final int tasks;
    private final IntArray in, out;
    private final List<IntArray> scratch = new ArrayList<>();

    Increments(int tasks) {
        this.tasks = tasks;
        in = input(new IntArray(N));
        out = output(new IntArray(N));
        while (scratch.size() < Math.min(2, tasks - 1)) {
            scratch.add(intermediate(new IntArray(N)));
        }
    }

    public static void increment(IntArray in, IntArray out) {
        for (@Parallel int i = 0; i < out.getSize(); i++) {
            out.set(i, in.get(i) + 1);
        }
    }

    @Override
    protected void fill(Inputs random) {
        random.uniform(in, 0, 1 << 20);
    }

    @Override
    protected void addTasks(TaskGraph graph) {
        IntArray from = in;
        for (int t = 0; t < tasks; t++) {
            IntArray to = t == tasks - 1 ? out : scratch.get(t % 2);
            graph.task("t" + t, Increments::increment, from, to);
            from = to;
        }
    }

    @Override
    protected Runnable onJvm(Heap heap) {
        int[] in = heap.in(this.in), out = heap.out(this.out);
        int[][] scratch = new int[2][N];
        return () -> {
            for (int t = 0; t < tasks; t++) {
                int[] from = t == 0 ? in : scratch[(t - 1) % 2];
                int[] to = t == tasks - 1 ? out : scratch[t % 2];
                IntStream.range(0, N).parallel().forEach(i -> to[i] = from[i] + 1);
            }
        };
    }

    @Override
    protected void check(Check check) {
        check.array(out::get, N, Tolerance.EXACT, i -> in.get(i) + tasks);
    }
}
