package dev.updraft.model;

import dev.updraft.Atomics;
import dev.updraft.DeviceScope;
import dev.updraft.Updraft;
import dev.updraft.model.World.Vector;
import java.util.List;
import java.util.function.Function;
import java.util.stream.Stream;
import uk.ac.manchester.tornado.api.annotations.Parallel;

/** What a program does with {@code Updraft.run} and its siblings. Each step is also made as a plain call. */
final class CallSteps {
    private final World world;
    private final List<Vector> vectors;

    CallSteps(World world, List<Vector> vectors) {
        this.world = world;
        this.vectors = vectors;
    }

    void run() {
        run(world.pick(List.of(Kernel.values())));
    }

    private void run(Kernel kernel) {
        Vector in = world.pick(vectors);
        Vector out = world.pick(vectors);
        int scalar = world.below(100);
        world.note("run " + kernel + " from " + in + " to " + out + " with " + scalar);
        int[] before = out.expected.clone();
        boolean shouldFail = World.fails(() -> kernel.code.apply(in.model(), out.model(), scalar, world.knobs));
        long onJvm = Updraft.jvmTaskRuns();
        boolean failed = World.fails(() -> Updraft.run(kernel.code, in.actual, out.actual, scalar, world.knobs));
        World.same("the number of exceptions", shouldFail ? 1 : 0, failed ? 1 : 0);
        if (world.hasDevice) {
            out.expected = failed ? before : out.expected;
            World.same(
                    "the number of calls that ran on the JVM",
                    kernel.fallsBack(world.knobs) ? 1 : 0,
                    Updraft.jvmTaskRuns() - onJvm);
        }
    }

    private static long checksum(Ints values) {
        long sum = 0;
        for (@Parallel int i = 0; i < values.size(); i++) {
            sum += (long) values.get(i) * (i + 1);
        }
        return sum;
    }

    void call() {
        Vector vector = world.pick(vectors);
        world.note("call for the checksum of " + vector);
        World.same("the checksum", checksum(vector.model()), Updraft.call(CallSteps::checksum, vector.actual));
    }

    private static void addToPart(Ints values, int first, int end, int step, int[] counts) {
        for (@Parallel int i = first; i < end; i += step) {
            values.set(i, values.get(i) + i);
            Atomics.getAndAdd(counts, i & 3, 1);
        }
    }

    /** Threads work on their own elements of one array, in blocks or in turns, and count in another. */
    void runInThreads() {
        Vector vector = world.pick(vectors);
        int threads = 2 + world.below(3);
        boolean inTurns = world.oneIn(2);
        world.note("run " + threads + " threads on " + vector + (inTurns ? " in turns" : " in blocks"));
        int length = world.length;
        int[] expected = new int[4];
        int[] counts = new int[4];
        for (int round = 0; round < 3; round++) {
            addToPart(vector.model(), 0, length, 1, expected);
        }
        World.inThreads(threads, id -> {
            int first = inTurns ? id : length * id / threads;
            int end = inTurns ? length : length * (id + 1) / threads;
            for (int round = 0; round < 3; round++) {
                Updraft.run(CallSteps::addToPart, vector.actual, first, end, inTurns ? threads : 1, counts);
            }
        });
        World.same("counts", expected, counts);
    }

    /** Makes some calls that do not throw in a scope, between which the host uses the kept arrays as it may. */
    void runInScope() {
        List<Vector> kept = vectors.stream().filter(_ -> world.oneIn(2)).toList();
        List<Kernel> kernels = Stream.of(Kernel.values())
                .filter(kernel -> kernel != Kernel.DIVIDE || world.knobs.faultyTrip < 0)
                .toList();
        world.note("keep " + kept);
        Function<Vector, Object> nameOf = world.pickNaming();
        try (DeviceScope scope = Updraft.keep(kept.stream().map(nameOf).toArray())) {
            for (int count = 1 + world.below(6); count > 0; count--) {
                run(world.pick(kernels));
                if (world.oneIn(4)) {
                    call();
                }
                if (!kept.isEmpty() && world.oneIn(3)) {
                    Vector vector = world.pick(kept);
                    world.note("fetch, change and update " + vector);
                    scope.fetch(nameOf.apply(vector));
                    vector.check();
                    vector.set(world.below(world.length), world.anyInt());
                    scope.update(nameOf.apply(vector));
                }
                world.checkAllBut(kept);
            }
            world.note("close the scope");
        }
    }
}
