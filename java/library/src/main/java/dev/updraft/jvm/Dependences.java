package dev.updraft.jvm;

import dev.updraft.jvm.Aliases.Sharing;
import dev.updraft.jvm.Clashes.Indices;
import dev.updraft.jvm.Effects.Access;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Looks for iterations that meet in memory. {@code @Parallel} promises that none do, so what cannot be seen is
 * believed; what can be seen, or is in doubt, runs in order.
 */
final class Dependences {
    private final Effects body;
    private final Effects limits;
    private final long step;

    /** One for each path that leads through fields alone. */
    private final List<Fact> holders;

    /**
     * Takes the effects of a loop's parts.
     *
     * @param body those of one iteration, in which the counter is {@link Fact#COUNTER}
     * @param limits those of evaluating the bound and the step, whose result is the step
     */
    Dependences(Effects body, Effects limits) {
        this.body = body;
        this.limits = limits;
        Polynomial added = limits.result == null ? null : limits.result.integer();
        step = added == null ? 1 : added.constantOr(1);
        Map<List<Object>, Fact> byPath = new HashMap<>();
        Stream.concat(body.accesses.stream(), limits.accesses.stream())
                .map(Access::holder)
                .filter(Fact::isReachedByFields)
                .forEach(holder -> byPath.put(holder.path(), holder));
        holders = List.copyOf(byPath.values());
    }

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

    /** A verdict that holds for any sizes, unless it is {@code INDEPENDENT} and there are clashes. */
    record Judgement(Verdict verdict, Clashes clashes) {}

    /** Returns all that a verdict depends on in the loop's actual inputs. */
    Aliases aliasesIn(Object[] inputs) {
        return Aliases.among(holders, inputs);
    }

    /** Judges the loop for inputs that share memory in the given way. */
    Judgement judge(Aliases aliases) {
        Set<Indices> suspects = new HashSet<>();
        boolean opaque = body.has(Effects.Trait.UNKNOWN_WRITES) || body.has(Effects.Trait.WAITS);
        Verdict worst = opaque || !keepsItsLimits(aliases) ? Verdict.DOUBTFUL : Verdict.INDEPENDENT;
        for (Access write : body.accesses) {
            if (write.write()) {
                boolean declared = body.reduced.stream()
                        .anyMatch(reduced -> (reduced.roots() & write.holder().roots()) != 0);
                for (Access other : body.accesses) {
                    Verdict verdict = switch (sharing(write, other, aliases)) {
                        case NONE -> Verdict.INDEPENDENT;
                        case SOME -> Verdict.DOUBTFUL;
                        case ALL -> judge(write, other, suspects);
                    };
                    verdict = declared && verdict != Verdict.INDEPENDENT ? Verdict.DOUBTFUL : verdict;
                    worst = verdict.compareTo(worst) > 0 ? verdict : worst;
                }
            }
        }
        return new Judgement(worst, new Clashes(suspects, body.unknowns));
    }

    /** Tells whether the bound and the step, taken once before the loop, hold throughout it. */
    private boolean keepsItsLimits(Aliases aliases) {
        return !limits.has(Effects.Trait.UNKNOWN_CODE)
                && limits.written == 0
                && limits.accesses.stream().noneMatch(read -> read.write() || isWritten(read, aliases));
    }

    private boolean isWritten(Access read, Aliases aliases) {
        return body.accesses.stream().anyMatch(write -> write.write() && sharing(write, read, aliases) != Sharing.NONE);
    }

    private static Sharing sharing(Access a, Access b, Aliases aliases) {
        return a.field().equals(b.field()) ? aliases.between(a.holder(), b.holder()) : Sharing.NONE;
    }

    /** Tells whether each iteration has this holder to itself, as it has the row {@code m[i]}. */
    private static boolean isOwn(Fact holder) {
        List<Object> path = holder.path();
        return path != null
                && path.stream()
                        .anyMatch(step ->
                                step instanceof Polynomial row && !strideOf(row).isZero());
    }

    /** Returns how far an index moves with the counter, or 0 if it may repeat, as {@code i % 4} and {@code i / 2} do. */
    private static Polynomial strideOf(@Nullable Polynomial index) {
        return index == null || index.hasUnknownStartingWith(Fact.STEPPED)
                ? Polynomial.constant(0)
                : index.coefficientOf(Fact.COUNTER);
    }

    private Verdict judge(Access write, Access other, Set<Indices> suspects) {
        Fact holder = write.holder();
        Fact index = write.index();
        if (!holder.varies() && !index.varies()) {
            return other.write() ? Verdict.DOUBTFUL : Verdict.ACCUMULATES;
        }
        boolean sameWay = Objects.equals(holder.path(), other.holder().path());
        if (sameWay && isOwn(holder)) {
            return Verdict.INDEPENDENT;
        }
        // An index that is loaded belongs to a histogram or a scatter, where equal ones would race.
        Polynomial written = index.loaded() ? null : index.integer();
        Polynomial used = other.index().integer();
        Polynomial stride = strideOf(written);
        if (written == null || used == null || stride.isZero() || !stride.equals(used.coefficientOf(Fact.COUNTER))) {
            return Verdict.DOUBTFUL;
        }
        Polynomial distance = used.plus(-1, written);
        if (!distance.containsMultipleOf(stride.times(Polynomial.constant(step)))) {
            suspects.add(new Indices(written, used));
            return Verdict.INDEPENDENT;
        }
        // The elements need not meet if an inner loop makes up the distance, or if the holders are different rows.
        boolean oneArray = sameWay
                ? holder.path() != null
                : holder.isReachedByFields() && other.holder().isReachedByFields();
        return oneArray && !distance.hasUnknownStartingWith(Fact.INNER) ? Verdict.CARRIES : Verdict.DOUBTFUL;
    }
}
