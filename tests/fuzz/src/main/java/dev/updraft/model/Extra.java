package dev.updraft.model;

import static uk.ac.manchester.tornado.api.enums.DataTransferMode.EVERY_EXECUTION;
import static uk.ac.manchester.tornado.api.enums.DataTransferMode.FIRST_EXECUTION;
import static uk.ac.manchester.tornado.api.enums.DataTransferMode.UNDER_DEMAND;

import dev.updraft.model.World.Vector;
import java.util.Arrays;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import uk.ac.manchester.tornado.api.TaskGraph;
import uk.ac.manchester.tornado.api.TornadoExecutionResult;
import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.annotations.Reduce;
import uk.ac.manchester.tornado.api.types.arrays.IntArray;

/** A task that a graph may have after its kernels. It has data of its own, with rules of its own. */
sealed interface Extra {
    void addTo(TaskGraph graph);

    /** Follows an execution that succeeded. {@code in} is what the graph's first input then held on the device. */
    void executed(int[] in);

    /** Has the host change the data. */
    void disturb(World world);

    /** Compares the data, fetching it through a result if need be. */
    void check(TornadoExecutionResult result);

    /** Takes the data as it is, after what the device held was lost or freed. */
    default void resume() {}

    /** A reduction, which starts each run from what the host last wrote. */
    final class Total implements Extra {
        private final Vector terms;
        private final Vector total;
        private int start;

        Total(World world, Vector terms) {
            this.terms = terms;
            total = world.newVector(2);
            start = total.expected[0];
        }

        private static void sum(Ints in, Ints out) {
            if (out instanceof Ints.OnHeap onHeap) {
                sum(in, onHeap.array());
            } else {
                sum(in, ((Ints.OffHeap) out).array());
            }
        }

        private static void sum(Ints in, @Reduce int[] out) {
            for (@Parallel int i = 0; i < in.size(); i++) {
                out[0] += in.get(i);
            }
        }

        private static void sum(Ints in, @Reduce IntArray out) {
            for (@Parallel int i = 0; i < in.size(); i++) {
                out.set(0, out.get(0) + in.get(i));
            }
        }

        @Override
        public void addTo(TaskGraph graph) {
            graph.transferToDevice(EVERY_EXECUTION, total.actual)
                    .task("sum", Total::sum, terms.actual, total.actual)
                    .transferToHost(EVERY_EXECUTION, total.actual);
        }

        @Override
        public void executed(int[] in) {
            total.expected[0] = start + IntStream.of(in).sum();
        }

        @Override
        public void disturb(World world) {
            int at = world.below(2);
            // Only in an off-heap array can a write of the same value be seen.
            total.set(at, total.actual instanceof Ints.OffHeap && world.oneIn(2) ? total.expected[at] : world.anyInt());
            start = at == 0 ? total.expected[0] : start;
        }

        @Override
        public void check(TornadoExecutionResult result) {
            total.check();
        }
    }

    /** A field that both a task and the host write. */
    final class Counter implements Extra {
        private final Cell cell = new Cell();
        private int expected;

        private static final class Cell {
            int count;

            void advance() {
                count = 3 * count + 1;
            }
        }

        @Override
        public void addTo(TaskGraph graph) {
            graph.task("count", cell::advance);
        }

        @Override
        public void executed(int[] in) {
            expected = 3 * expected + 1;
        }

        @Override
        public void disturb(World world) {
            expected = world.anyInt();
            cell.count = expected;
        }

        @Override
        public void check(TornadoExecutionResult result) {
            World.same("the field", expected, cell.count);
        }

        @Override
        public void resume() {
            expected = cell.count;
        }
    }

    /** Objects that stay on the device while the host reorders them. */
    final class Bodies implements Extra {
        private final Body[] bodies;
        private final int download;
        private final IdentityHashMap<Body, Integer> expected = new IdentityHashMap<>();

        private static final class Body {
            final int speed;
            int place;

            Body(int speed) {
                this.speed = speed;
            }
        }

        Bodies(World world) {
            bodies = Stream.generate(() -> new Body(world.anyInt()))
                    .limit(world.pick(List.of(2, 20, 300)))
                    .toArray(Body[]::new);
            download = world.oneIn(2) ? EVERY_EXECUTION : UNDER_DEMAND;
            resume();
        }

        private static void move(Body[] bodies) {
            for (@Parallel int i = 0; i < bodies.length; i++) {
                bodies[i].place += bodies[i].speed + i;
            }
        }

        @Override
        public void addTo(TaskGraph graph) {
            graph.transferToDevice(FIRST_EXECUTION, (Object) bodies)
                    .task("move", Bodies::move, bodies)
                    .transferToHost(download, (Object) bodies);
        }

        @Override
        public void executed(int[] in) {
            for (int i = 0; i < bodies.length; i++) {
                expected.merge(bodies[i], bodies[i].speed + i, Integer::sum);
            }
        }

        @Override
        public void disturb(World world) {
            world.shuffle(Arrays.asList(bodies));
        }

        @Override
        public void check(TornadoExecutionResult result) {
            if (download == UNDER_DEMAND) {
                result.transferToHost((Object) bodies);
            }
            expected.forEach((body, place) -> World.same("a body's place", place, body.place));
        }

        @Override
        public void resume() {
            Stream.of(bodies).forEach(body -> expected.put(body, body.place));
        }
    }
}
