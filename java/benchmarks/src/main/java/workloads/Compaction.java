package workloads;

import dev.updraft.Atomics;
import java.util.BitSet;
import java.util.Optional;
import uk.ac.manchester.tornado.api.GridScheduler;
import uk.ac.manchester.tornado.api.KernelContext;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.WorkerGrid;
import uk.ac.manchester.tornado.api.WorkerGrid1D;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;
import yardstick.Check;
import yardstick.Inputs;
import yardstick.Size;
import yardstick.Tolerance;

/** Keeps the lower half of a permutation, in any order: by a plain loop, or by hand with ballots, as its twin in CUDA. */
public final class Compaction extends Bounded {
    private static final int GROUP = 256;
    private static final int ROUNDS = 8;

    private final boolean byHand;
    private final IntArray in;
    private final IntArray kept;
    private final IntArray count = intermediate(new IntArray(1));

    Compaction(Size size, boolean byHand) {
        this.byHand = byHand;
        in = input(new IntArray(size.pick(1 << 16, 10_000_019, 1 << 27)));
        kept = output(new IntArray(in.getSize() / 2));
    }

    public static void reset(IntArray count) {
        count.set(0, 0);
    }

    public static void append(IntArray in, IntArray kept, IntArray count) {
        for (@Parallel int i = 0; i < in.getSize(); i++) {
            int value = in.get(i);
            if (value < kept.getSize()) {
                kept.set(Atomics.getAndAdd(count, 0, 1), value);
            }
        }
    }

    public static void compact(KernelContext context, IntArray in, IntArray kept, IntArray count) {
        int[] shared = context.allocateIntLocalArray(1);
        int[] values = new int[ROUNDS];
        int[] places = new int[ROUNDS];
        for (int round = 0; round < ROUNDS; round++) {
            int i = (context.groupIdx * ROUNDS + round) * GROUP + context.localIdx;
            values[round] = i < in.getSize() ? in.get(i) : Integer.MAX_VALUE;
        }
        int total = 0;
        for (int round = 0; round < ROUNDS; round++) {
            places[round] = total + context.subgroupPrefixCount(values[round] < kept.getSize());
            total += context.subgroupCount(values[round] < kept.getSize());
        }
        int first = context.groupPrefixSum(context.subgroupLane() == context.subgroupSize() - 1 ? total : 0);
        if (context.localIdx == GROUP - 1) {
            shared[0] = Atomics.getAndAdd(count, 0, first + total);
        }
        context.localBarrier();
        first += shared[0];
        for (int round = 0; round < ROUNDS; round++) {
            if (values[round] < kept.getSize()) {
                kept.set(first + places[round], values[round]);
            }
        }
    }

    @Override
    protected void fill(Inputs random) {
        for (int i = 0; i < in.getSize(); i++) {
            in.set(i, (int) (i * 2_654_435_761L % in.getSize()));
        }
    }

    @Override
    protected void addTasks(TaskGraph graph) {
        graph.task("reset", Compaction::reset, count);
        if (byHand) {
            graph.task("compact", Compaction::compact, new KernelContext(), in, kept, count);
        } else {
            graph.task("append", Compaction::append, in, kept, count);
        }
    }

    @Override
    Cost cost() {
        return new Cost(4.0 * in.getSize() + 4.0 * kept.getSize(), in.getSize(), Unit.INT);
    }

    @Override
    protected void check(Check check) {
        BitSet seen = new BitSet();
        for (int i = 0; i < kept.getSize(); i++) {
            seen.set(kept.get(i) & Integer.MAX_VALUE);
        }
        check.array(_ -> seen.nextClearBit(0), 1, Tolerance.EXACT, _ -> kept.getSize());
    }

    @Override
    protected Optional<GridScheduler> grid(String graphName) {
        WorkerGrid threads = new WorkerGrid1D(Math.ceilDiv(in.getSize(), GROUP * ROUNDS) * GROUP);
        threads.setLocalWork(GROUP, 1, 1);
        return byHand ? Optional.of(new GridScheduler(graphName + ".compact", threads)) : Optional.empty();
    }
}
