package dev.updraft.jvm;

import dev.updraft.jvm.Effects.Access;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * Looks for iterations that meet in memory. {@code @Parallel} promises that none do, so what cannot be seen is
 * believed; what can be seen, or is in doubt, runs in order.
 */
final class Dependences {
    private Dependences() {}

    /** Whether the iterations of a loop may run at once. */
    enum Verdict {
        INDEPENDENT(null),
        /** The loop may well be right, or is a declared reduction, so nothing is said. */
        DOUBTFUL(null),
        ACCUMULATES("every iteration updates the same element or field; if that is a reduction, mark it @Reduce"),
        CARRIES("an iteration uses an element that another one writes");

        final @Nullable String reason;

        Verdict(@Nullable String reason) {
            this.reason = reason;
        }
    }

    /** Judges a loop by the effects of its body, in which the counter is {@link Fact#COUNTER}. */
    static Verdict judge(Effects body, long step) {
        Verdict worst = body.has(Effects.Trait.UNKNOWN_WRITES) || body.has(Effects.Trait.WAITS)
                ? Verdict.DOUBTFUL
                : Verdict.INDEPENDENT;
        for (Access write : body.accesses) {
            if (write.write()) {
                for (Access other : body.accesses) {
                    Verdict verdict = sameHolder(write, other) ? judge(write, other, step) : Verdict.INDEPENDENT;
                    boolean declared = body.reduced.stream()
                            .anyMatch(
                                    reduced -> (reduced.roots() & write.holder().roots()) != 0);
                    verdict = declared && verdict != Verdict.INDEPENDENT ? Verdict.DOUBTFUL : verdict;
                    worst = verdict.compareTo(worst) > 0 ? verdict : worst;
                }
            }
        }
        return worst;
    }

    /** Tells whether the value of {@code expression}, taken once before the loop, holds throughout it. */
    static boolean leavesAlone(Effects body, Effects expression) {
        return !expression.has(Effects.Trait.UNKNOWN_CODE)
                && expression.written == 0
                && expression.accesses.stream()
                        .noneMatch(read -> read.write()
                                || body.accesses.stream().anyMatch(write -> write.write() && sameHolder(write, read)));
    }

    private static boolean sameHolder(Access a, Access b) {
        return a.field().equals(b.field())
                && (a.holder().roots() & b.holder().roots()) != 0
                && Objects.equals(
                        withoutIndices(a.holder().path()),
                        withoutIndices(b.holder().path()));
    }

    private static @Nullable List<Object> withoutIndices(@Nullable List<Object> path) {
        return path == null
                ? null
                : path.stream().filter(step -> !(step instanceof Polynomial)).toList();
    }

    private static Verdict judge(Access write, Access other, long step) {
        Fact holder = write.holder();
        Fact index = write.index();
        if (!holder.varies() && !index.varies()) {
            return other.write() ? Verdict.DOUBTFUL : Verdict.ACCUMULATES;
        }
        if (holder.varies() || other.holder().varies()) {
            // Rows of a matrix: the same row is one iteration's own, and any other may be another's.
            return Objects.equals(holder.path(), other.holder().path()) ? Verdict.INDEPENDENT : Verdict.DOUBTFUL;
        }
        if (index.loaded()) {
            // A histogram or a scatter, where equal indices would race.
            return Verdict.DOUBTFUL;
        }
        Polynomial written = index.integer();
        Polynomial used = other.index().integer();
        if (written == null || used == null || written.hasUnknownStartingWith(Fact.STEPPED)) {
            // An index such as i % 4 or i / 2, which may repeat.
            return Verdict.DOUBTFUL;
        }
        Polynomial stride = written.coefficientOf(Fact.COUNTER);
        if (stride.isZero() || !stride.equals(used.coefficientOf(Fact.COUNTER))) {
            return Verdict.DOUBTFUL;
        }
        Polynomial perIteration = stride.times(Polynomial.constant(step));
        return used.plus(-1, written).containsMultipleOf(perIteration) ? Verdict.CARRIES : Verdict.INDEPENDENT;
    }
}
