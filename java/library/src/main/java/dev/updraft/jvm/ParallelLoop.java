package dev.updraft.jvm;

import dev.updraft.jvm.Dependences.Judgement;
import dev.updraft.jvm.Dependences.Verdict;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.math.BigInteger;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicBoolean;
import org.jspecify.annotations.Nullable;
import org.objectweb.asm.Type;

/** Runs an outlined loop on all cores, if that is safe for the objects that it is given. */
final class ParallelLoop {
    private final CountedLoop loop;
    private final Code body;
    private final Code limits;
    private final boolean hasInnerLoop;
    private final Map<List<Object>, Study> studies = new ConcurrentHashMap<>();
    private final AtomicBoolean noticed = new AtomicBoolean();
    private volatile @Nullable MethodHandle compiledBody;

    /** What is known of the loop for inputs of some classes, with a judgement for each way that they have shared memory. */
    private record Study(Dependences dependences, Map<Aliases, Judgement> judgements) {}

    /**
     * Creates a runner that is not yet linked.
     *
     * @param body takes the loop's inputs, then the first value of the counter and the first that it must not take
     * @param limits takes the loop's inputs, and evaluates its bound and its step
     */
    ParallelLoop(CountedLoop loop, Code body, Code limits) {
        this.loop = loop;
        this.body = body;
        this.limits = limits;
        Loop own = loop.loop();
        hasInnerLoop = own.code().parallelLoops().stream()
                .anyMatch(inner -> inner.head() > own.head() && own.contains(inner.head()));
    }

    /** Takes the body once its class is defined. */
    void link(MethodHandle handle) {
        int inputs = loop.inputs().size();
        MethodType generic = MethodType.genericMethodType(inputs)
                .changeReturnType(void.class)
                .appendParameterTypes(long.class, long.class);
        compiledBody = MethodHandles.explicitCastArguments(handle, generic).asSpreader(0, Object[].class, inputs);
    }

    /** Tells whether the bound and the step may be evaluated once, ahead of the loop, and the iterations run at once. */
    boolean admits(Object[] inputs) {
        if (WorkItem.GROUP.get() != null) {
            return true; // Left as it is, the whole loop would run in every thread of the grid.
        }
        Verdict verdict = judge(inputs).verdict();
        if (verdict != Verdict.INDEPENDENT) {
            report(verdict);
        }
        return verdict == Verdict.INDEPENDENT;
    }

    private Judgement judge(Object[] inputs) {
        List<Object> key = Fact.signature(inputs);
        Study study = studies.get(key);
        if (study == null) {
            // Not computed inside the map: loading classes under its lock could deadlock.
            study = new Study(dependences(inputs), new ConcurrentHashMap<>());
            studies.put(key, study);
        }
        Dependences dependences = study.dependences();
        return study.judgements().computeIfAbsent(dependences.aliasesIn(inputs), dependences::judge);
    }

    private Dependences dependences(Object[] inputs) {
        List<Fact> facts = Fact.ofOperands(inputs);
        List<Fact> withCounter = new ArrayList<>(facts);
        withCounter.add(Fact.of(1, Polynomial.unknown(Fact.COUNTER), true));
        withCounter.add(Fact.opaque(1));
        return new Dependences(new Analysis().of(body, withCounter), new Analysis().of(limits, facts));
    }

    private void report(Verdict verdict) {
        if (noticed.getAndSet(true)) {
            return;
        }
        if (verdict.reason != null && loop.loop().code().reducedParameters().isEmpty()) {
            CountedLoop.notice(loop.loop(), verdict.reason);
        } else {
            CountedLoop.explain(
                    loop.loop(), "it is a reduction, or the JVM device cannot rule out that its iterations meet");
        }
    }

    /**
     * Runs all iterations or none, and returns the counter's value after those that it ran. The threads of a grid take
     * them in turn.
     */
    long run(Object[] inputs, long start, long bound, long step) throws Throwable {
        if (loop.ascending() ? step <= 0 : step >= 0) {
            return start;
        }
        BigInteger stride = BigInteger.valueOf(step);
        BigInteger lastAllowed =
                BigInteger.valueOf(bound).subtract(BigInteger.valueOf(loop.inclusive() ? 0 : stride.signum()));
        BigInteger distance = lastAllowed.subtract(BigInteger.valueOf(start));
        BigInteger trips = distance.divide(stride).add(BigInteger.ONE);
        BigInteger after = trips.multiply(stride).add(BigInteger.valueOf(start));
        int bits = loop.counter().type().equals(Type.LONG_TYPE) ? Long.SIZE : Integer.SIZE;
        boolean wraps = after.bitLength() >= bits || trips.bitLength() >= Long.SIZE;
        boolean inGrid = WorkItem.GROUP.get() != null;
        int worthwhile = inGrid ? 1 : hasInnerLoop ? Workers.CORES : 2;
        if (distance.signum() == -stride.signum() || wraps || trips.longValue() < worthwhile) {
            return start;
        }
        if (!inGrid && judge(inputs).clashes().existFor(inputs, step, trips.longValue())) {
            // A branch may keep the iterations apart, so this is no more than a doubt.
            report(Verdict.DOUBTFUL);
            return start;
        }
        MethodHandle iterations = Objects.requireNonNull(compiledBody);
        Workers.Range range = (from, to) -> {
            iterations.invokeExact(inputs, start + from * step, start + to * step);
        };
        if (inGrid) {
            WorkItem item = WorkItem.current();
            for (long trip = item.rank(); trip < trips.longValue(); trip += item.gridSize()) {
                range.run(trip, trip + 1);
            }
        } else {
            Workers.run(trips.longValue(), range);
        }
        return after.longValue();
    }
}
