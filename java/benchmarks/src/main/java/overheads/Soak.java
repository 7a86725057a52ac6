package overheads;

import static uk.ac.manchester.tornado.api.enums.DataTransferMode.EVERY_EXECUTION;

import dev.updraft.Bindings;
import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import java.util.concurrent.FutureTask;
import java.util.concurrent.locks.LockSupport;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.TornadoExecutionPlan;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;

/**
 * Runs mixed plans, failures and threads for a long time, checks every result, and prints what the process holds.
 *
 * <p>It exits with 1 on a wrong result, or if the last footprint is well above the one at half time. The JVM needs no
 * flags. On an NVIDIA GPU it also watches the GPU's memory.
 */
public final class Soak {
    private static final int PERIODS = 6;
    private static final int[] SIZES = {1, 100, 5000, 40_000, 300_000};

    private final IntArray sharedIn = new IntArray(1);
    private final IntArray sharedOut = new IntArray(1);
    private final TornadoExecutionPlan shared = planOf(Kernels.roundTrip(sharedIn, sharedOut, 9));

    private Soak() {}

    /**
     * Soaks the default device.
     *
     * @param args the number of seconds, and optionally of threads
     * @throws Exception if a result is wrong
     */
    public static void main(String[] args) throws Exception {
        long periodNanos = Long.parseLong(args[0]) * 1_000_000_000 / PERIODS;
        int threads = args.length > 1 ? Integer.parseInt(args[1]) : 8;
        Soak soak = new Soak();
        List<Footprint> footprints = new ArrayList<>();
        for (int period = 0; period < PERIODS; period++) {
            long scenarios = soak.runUntil(System.nanoTime() + periodNanos, threads, period);
            footprints.add(Footprint.measure());
            System.out.println(scenarios + " scenarios, then " + footprints.getLast());
        }
        Footprint half = footprints.get(PERIODS / 2 - 1);
        Footprint last = footprints.getLast();
        boolean flat = last.residentMiB() <= half.residentMiB() + 64
                && last.gpuMiB() <= half.gpuMiB() + 64
                && last.threads() <= half.threads() + threads
                && last.files() <= half.files();
        System.out.println(flat ? "ok" : "GROWING");
        System.exit(flat ? 0 : 1);
    }

    private long runUntil(long end, int threads, int period) throws Exception {
        List<FutureTask<Long>> workers = new ArrayList<>();
        for (int thread = 0; thread < threads; thread++) {
            SplittableRandom random = new SplittableRandom((long) period * threads + thread);
            workers.add(new FutureTask<>(() -> {
                long count = 0;
                for (; System.nanoTime() < end; count++) {
                    scenario(random);
                    // Off-heap arrays are freed by collections, which so little garbage would seldom cause.
                    if (count % 200 == 199) {
                        System.gc();
                    }
                    // Virtual threads are not preempted, so each must give the others their turn.
                    LockSupport.parkNanos(1);
                }
                return count;
            }));
            (thread % 2 == 0 ? Thread.ofPlatform() : Thread.ofVirtual()).start(workers.getLast());
        }
        long total = 0;
        for (FutureTask<Long> worker : workers) {
            total += worker.get();
        }
        return total;
    }

    private void scenario(SplittableRandom random) throws Exception {
        int value = random.nextInt(1, 1000);
        IntArray in = Kernels.filled(SIZES[random.nextInt(SIZES.length)] + random.nextInt(4), value);
        IntArray out = new IntArray(in.getSize());
        switch (random.nextInt(7)) {
            case 0 -> {
                shared.execute(Bindings.of(sharedIn, in).and(sharedOut, out));
                Kernels.expect(value + 9, out);
            }
            case 1 -> {
                // Never closed: the collector must give its memory back.
                planOf(Kernels.roundTrip(in, out, 2)).executeAsync().get();
                Kernels.expect(value + 2, out);
            }
            case 2 -> fail(in, out, value);
            case 3 -> reduce(in, value);
            case 4 -> handOn(in, out, value);
            case 5 -> onHeap(in.toHeapArray(), value);
            default -> repeat(in, out, random.nextInt(1, 30));
        }
    }

    private static void repeat(IntArray in, IntArray out, int rounds) throws Exception {
        try (TornadoExecutionPlan plan = planOf(Kernels.roundTrip(in, out, rounds))) {
            for (int round = 0; round < rounds; round++) {
                in.init(round);
                plan.execute();
                Kernels.expect(round + rounds, out);
            }
        }
    }

    private static void fail(IntArray in, IntArray out, int value) throws Exception {
        TaskGraph graph = new TaskGraph("g")
                .transferToDevice(EVERY_EXECUTION, in)
                .task("t", Kernels::divide, in, out)
                .transferToHost(EVERY_EXECUTION, out);
        try (TornadoExecutionPlan plan = planOf(graph)) {
            in.set(in.getSize() / 2, 0);
            try {
                plan.execute();
                throw new IllegalStateException("a division by zero went unnoticed");
            } catch (ArithmeticException expected) {
                Kernels.expect(0, out);
            }
            in.init(value);
            plan.execute();
            Kernels.expect(1000 / value, out);
        }
    }

    private static void reduce(IntArray in, int value) throws Exception {
        IntArray sum = new IntArray(1);
        try (var plan =
                planOf(new TaskGraph("g").task("t", Kernels::sum, in, sum).transferToHost(EVERY_EXECUTION, sum))) {
            plan.execute();
            plan.execute();
            Kernels.expect(value * in.getSize(), sum);
        }
    }

    private static void handOn(IntArray in, IntArray out, int value) throws Exception {
        IntArray middle = new IntArray(in.getSize());
        TaskGraph first =
                new TaskGraph("a").task("t", Kernels::add, in, middle, 1).persistOnDevice(middle);
        TaskGraph second = new TaskGraph("b").consumeFromDevice("a", middle).task("t", Kernels::add, middle, out, 2);
        try (var plan = new TornadoExecutionPlan(
                first.snapshot(), second.persistOnDevice(out).snapshot())) {
            plan.execute().transferToHost(out);
            Kernels.expect(value + 3, out);
        }
    }

    private static void onHeap(int[] in, int value) throws Exception {
        try (var plan = planOf(
                new TaskGraph("g").task("t", Kernels::addOnHeap, in, in, 4).transferToHost(EVERY_EXECUTION, in))) {
            plan.execute();
            Kernels.expect(value + 4, IntArray.fromArray(in));
        }
    }

    private static TornadoExecutionPlan planOf(TaskGraph graph) {
        return new TornadoExecutionPlan(graph.snapshot());
    }
}
