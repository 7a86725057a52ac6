package yardstick;

import java.util.Arrays;
import java.util.Optional;
import java.util.stream.IntStream;
import uk.ac.manchester.tornado.api.GridScheduler;
import uk.ac.manchester.tornado.api.KernelContext;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.WorkerGrid;
import uk.ac.manchester.tornado.api.WorkerGrid1D;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;

/** Counts values into 256 bins with atomic adds. A first task clears the bins. */
public final class Histogram extends Workload {
    private static final int BINS = 256;
    private static final int GROUP = 256;

    private final int n;
    private final IntArray values, bins;

    Histogram(Size size) {
        n = size.pick(1 << 25, 40_000_003, 1 << 26);
        values = input(new IntArray(n));
        bins = output(new IntArray(BINS));
    }

    public static void clear(IntArray bins) {
        for (@Parallel int i = 0; i < bins.getSize(); i++) {
            bins.set(i, 0);
        }
    }

    public static void count(KernelContext context, IntArray values, IntArray bins) {
        int i = context.globalIdx;
        if (i < values.getSize()) {
            context.atomicAdd(bins, values.get(i), 1);
        }
    }

    @Override
    protected void fill(Inputs random) {
        random.uniform(values, 0, BINS);
    }

    @Override
    protected void addTasks(TaskGraph graph) {
        graph.task("clear", Histogram::clear, bins);
        graph.task("count", Histogram::count, new KernelContext(), values, bins);
    }

    @Override
    protected Optional<GridScheduler> grid(String graphName) {
        WorkerGrid threads = new WorkerGrid1D(Math.ceilDiv(n, GROUP) * GROUP);
        threads.setLocalWork(GROUP, 1, 1);
        return Optional.of(new GridScheduler(graphName + ".count", threads));
    }

    @Override
    protected Runnable onJvm(Heap heap) {
        int[] values = heap.in(this.values), bins = heap.out(this.bins);
        return () -> {
            int[] counts = IntStream.range(0, n)
                    .parallel()
                    .collect(
                            () -> new int[BINS],
                            (own, i) -> own[values[i]]++,
                            (left, right) -> Arrays.setAll(left, bin -> left[bin] + right[bin]));
            System.arraycopy(counts, 0, bins, 0, BINS);
        };
    }

    @Override
    protected void check(Check check) {
        int[] counts = new int[BINS];
        for (int i = 0; i < n; i++) {
            counts[values.get(i)]++;
        }
        check.array(bins::get, BINS, Tolerance.EXACT, bin -> counts[bin]);
    }
}
