package dev.updraft.model;

import uk.ac.manchester.tornado.api.annotations.Parallel;
import uk.ac.manchester.tornado.api.common.TornadoFunctions;

/** The tasks of a sequence. Each may read one array and may write another, which can be the same. */
@SuppressWarnings("ImmutableEnumChecker") // Method references have no state.
enum Kernel {
    OVERWRITE(Kernel::overwrite),
    ACCUMULATE(Kernel::accumulate),
    /** Leaves some elements as they were. */
    SELECT(Kernel::select),
    /** Its loop is not parallel, whatever it says. */
    RECUR(Kernel::recur),
    /** Nor is this one's. */
    SCATTER(Kernel::scatter),
    /** May throw. */
    DIVIDE(Kernel::divide),
    /** May be refused when it is compiled. */
    PRINT(Kernel::print),
    /** May give up while it runs. */
    RECURSE(Kernel::recurse);

    final TornadoFunctions.Task4<Ints, Ints, Integer, Knobs> code;

    Kernel(TornadoFunctions.Task4<Ints, Ints, Integer, Knobs> code) {
        this.code = code;
    }

    boolean fallsBack(Knobs knobs) {
        return (this == PRINT && knobs.isVerbose) || (this == RECURSE && knobs.depth == Knobs.DEEP);
    }

    private static void overwrite(Ints in, Ints out, int scalar, Knobs knobs) {
        for (@Parallel int i = 0; i < out.size(); i++) {
            out.set(i, 3 * in.get(i) + scalar);
        }
    }

    private static void accumulate(Ints in, Ints out, int scalar, Knobs knobs) {
        for (@Parallel int i = 0; i < out.size(); i++) {
            out.set(i, out.get(i) + (in.get(i) ^ scalar));
        }
    }

    private static void select(Ints in, Ints out, int scalar, Knobs knobs) {
        for (@Parallel int i = 0; i < out.size(); i++) {
            if ((in.get(i) & 1) == 0) {
                out.set(i, i + scalar);
            }
        }
    }

    private static void recur(Ints in, Ints out, int scalar, Knobs knobs) {
        for (@Parallel int i = 0; i < out.size(); i++) {
            out.set(i, 31 * out.get(i / 2) + in.get(i) + scalar);
        }
    }

    private static void scatter(Ints in, Ints out, int scalar, Knobs knobs) {
        for (@Parallel int i = 0; i < out.size(); i++) {
            int at = Math.floorMod(in.get(i), out.size());
            out.set(at, 5 * out.get(at) + i + scalar);
        }
    }

    private static void divide(Ints in, Ints out, int scalar, Knobs knobs) {
        for (@Parallel int i = 0; i < out.size(); i++) {
            out.set(i, out.get(i) + scalar + in.get(i) / (i - knobs.faultyTrip));
        }
    }

    private static void print(Ints in, Ints out, int scalar, Knobs knobs) {
        if (knobs.isVerbose) {
            System.out.print("");
        }
        accumulate(in, out, scalar, knobs);
    }

    private static void recurse(Ints in, Ints out, int scalar, Knobs knobs) {
        for (@Parallel int i = 0; i < out.size(); i++) {
            out.set(i, out.get(i) + descend(in.get(i) + scalar, i == out.size() - 1 ? knobs.depth : 1));
        }
    }

    private static int descend(int value, int depth) {
        return depth == 0 ? value : descend(value + 1, depth - 1) * 7 ^ depth;
    }
}
