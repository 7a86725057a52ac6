package dev.updraft.model;

import dev.updraft.model.World.Vector;
import java.util.List;
import java.util.stream.Stream;
import uk.ac.manchester.tornado.api.exceptions.TornadoExecutionPlanException;

/** One seed's steps. After each, all of the host's arrays must be as plain Java leaves them. */
final class Sequence {
    private final World world;
    private final List<Vector> vectors;

    Sequence(World world) {
        this.world = world;
        vectors = Stream.generate(() -> world.newVector(world.length))
                .limit(2 + world.below(3))
                .toList();
    }

    void run(int count) throws TornadoExecutionPlanException {
        CallSteps calls = new CallSteps(world, vectors);
        try (PlanSteps plan = new PlanSteps(world, vectors)) {
            // A step that is listed more often is taken more often.
            List<Runnable> steps = List.of(
                    plan::executeAll,
                    plan::executeAll,
                    plan::executeAll,
                    plan::executeOne,
                    plan::executeOne,
                    plan::executeOne,
                    plan::executeRebound,
                    plan::executeRebound,
                    plan::executeInThreads,
                    plan::fetch,
                    plan::fetch,
                    plan::fetch,
                    plan::upload,
                    plan::disturbExtras,
                    plan::disturbExtras,
                    plan::configure,
                    plan::configure,
                    plan::free,
                    calls::run,
                    calls::call,
                    calls::runInThreads,
                    calls::runInScope,
                    this::write,
                    this::write,
                    this::write,
                    this::turnKnobs,
                    this::turnKnobs,
                    this::turnKnobs);
            for (int step = 0; step < count; step++) {
                world.pick(steps).run();
                world.checkAllBut(List.of());
            }
        }
    }

    private void write() {
        Vector vector = world.pick(vectors);
        int index = world.below(world.length);
        world.note("the host writes " + vector + "[" + index + "]");
        vector.set(index, world.anyInt());
    }

    private void turnKnobs() {
        Knobs knobs = world.knobs;
        knobs.faultyTrip = world.oneIn(4) ? world.below(world.length) : -1;
        knobs.isVerbose = world.oneIn(3);
        knobs.depth = world.oneIn(3) ? Knobs.DEEP : 2;
        world.note("faulty trip " + knobs.faultyTrip + ", verbose " + knobs.isVerbose + ", depth " + knobs.depth);
    }
}
