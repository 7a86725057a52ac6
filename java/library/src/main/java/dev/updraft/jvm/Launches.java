package dev.updraft.jvm;

import dev.updraft.engine.Grid;
import java.lang.invoke.MethodHandle;
import java.util.List;
import java.util.function.IntConsumer;

/** Runs the work-groups that Java code starts, on the host's cores. */
public final class Launches {
    private Launches() {}

    /** Runs {@code body} in each of the {@code size} threads of {@code count} work-groups. */
    public static void run(int count, int size, Runnable body) {
        if (count <= 0) {
            return;
        }
        Grid grid = new Grid(1, new long[] {(long) count * size, 1, 1}, new long[] {size, 1, 1}, new long[3]);
        Workers.run(count, (from, to) -> new WorkGroup(grid, List.of()).run(from, to, () -> Tracked.run(body), true));
    }

    /** Calls {@code body} with each index below {@code count}, in any order. */
    public static void forEach(int count, IntConsumer body) {
        if (count == 1) {
            body.accept(0);
        } else if (count > 1) {
            Workers.run(count, (from, to) -> {
                for (int index = (int) from; index < to; index++) {
                    body.accept(index);
                }
            });
        }
    }

    /** Calls a body so that its subgroup operations can tell which lanes take part. */
    private static final class Tracked {
        private static final MethodHandle RUN = new TrackedCall(
                        new Callee(Runnable.class, "run", "()V", true),
                        true,
                        Internals.method(Runnable.class.getName(), "run"))
                .invoker();

        static void run(Runnable body) {
            try {
                RUN.invoke(body);
            } catch (Throwable thrown) {
                throw Internals.rethrow(thrown);
            }
        }
    }
}
