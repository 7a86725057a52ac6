package dev.updraft.jvm;

import dev.updraft.engine.Stop;
import dev.updraft.jvm.Effects.Access;
import dev.updraft.jvm.Effects.Trait;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.LongAdder;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.objectweb.asm.Type;

/**
 * Runs an outlined loop on all cores, where no one can tell: its trips are proved independent for the objects at hand,
 * and if one throws, all are undone and the loop runs in order.
 */
final class ParallelLoop {
    /** Less work than this is not worth a proof and a thread. */
    private static final double WORTHWHILE_NANOS = 100_000;

    /** How many times longer than its proof and its undo log a loop must take. */
    private static final double WORTHWHILE_RATIO = 3;

    /** A first proof is slow while its own code is cold, so the memory of its cost fades. */
    private static final double FADING = 0.9;

    private final CountedLoop loop;
    private final Code body;
    private final Code limits;
    private final boolean hasInnerLoop;
    private final Map<List<Class<?>>, Study> studies = new ConcurrentHashMap<>();
    private final AtomicBoolean explained = new AtomicBoolean();
    private volatile @Nullable MethodHandle compiledBody;

    /** What a trip cost last time, and what proving and saving did. They decide no result. */
    private volatile double tripNanos = Double.POSITIVE_INFINITY;

    private volatile double preparationNanos;

    /**
     * What is known of the loop for inputs of some classes.
     *
     * @param obstacle why it runs in order whatever its inputs hold, or null
     * @param contested its accesses to each kind of memory that it writes
     * @param nests whether it leads to other parallel loops
     */
    private record Study(@Nullable String obstacle, Collection<List<Access>> contested, boolean nests) {}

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

    /** Tells whether the bound and the step may be evaluated once, ahead of the loop, for {@link #run}. */
    boolean admits(Object[] inputs) {
        if (WorkItem.GROUP.get() != null) {
            return true; // Left as it is, the whole loop would run in every thread of the grid.
        }
        String obstacle = study(inputs).obstacle();
        if (obstacle != null) {
            explain(obstacle);
        }
        return obstacle == null;
    }

    private Study study(Object[] inputs) {
        List<Class<?>> key = Fact.signature(inputs);
        Study study = studies.get(key);
        if (study == null) {
            // Not computed inside the map: loading classes under its lock could deadlock.
            study = study(Fact.ofOperands(inputs));
            studies.put(key, study);
        }
        return study;
    }

    private Study study(List<Fact> inputs) {
        List<Fact> withCounter = new ArrayList<>(inputs);
        withCounter.add(Fact.of(1, Polynomial.of(new Unknown.Counter())));
        withCounter.add(Fact.opaque(1));
        Effects trip = Analysis.of(analysis -> analysis.run(body, withCounter));
        Effects bounds = Analysis.of(analysis -> analysis.run(limits, inputs));
        Set<Object> written = trip.writtenKinds();
        List<Access> contested = trip.accesses().stream()
                .filter(access -> written.contains(access.kind()))
                .toList();
        String obstacle = null;
        if (Stream.of(trip, bounds).anyMatch(part -> part.has(Trait.UNKNOWN_CODE) || part.has(Trait.ORDERED))) {
            obstacle = "it calls code whose effects the JVM device cannot follow";
        } else if (bounds.accesses().stream().anyMatch(access -> access.write() || written.contains(access.kind()))) {
            obstacle = "it may change its own bound or step";
        } else if (contested.stream().anyMatch(access -> access.place() == null)) {
            obstacle = "the JVM device cannot tell which objects its iterations use";
        }
        return new Study(
                obstacle,
                contested.stream().collect(Collectors.groupingBy(Access::kind)).values(),
                hasInnerLoop || trip.has(Trait.PARALLEL_LOOP));
    }

    private void explain(String reason) {
        if (!explained.getAndSet(true)) {
            CountedLoop.explain(loop.loop(), reason);
        }
    }

    /**
     * Runs all iterations or none, and returns the counter's value after those that it ran. The threads of a grid take
     * them in turn.
     */
    long run(Object[] inputs, long start, long bound, long step) throws Throwable {
        long trips = trips(start, bound, step);
        if (trips == 0) {
            return start;
        }
        MethodHandle iterations = Objects.requireNonNull(compiledBody);
        Workers.Range range = (from, to) -> {
            iterations.invokeExact(inputs, start + from * step, start + to * step);
        };
        if (WorkItem.GROUP.get() != null) {
            WorkItem item = WorkItem.current();
            for (long trip = item.rank(); trip < trips; trip += item.gridSize()) {
                range.run(trip, trip + 1);
            }
        } else if (!runOnHost(new Iterations(inputs, start, step, trips), range)) {
            return start;
        }
        return start + trips * step;
    }

    /** Returns 0 also if the counter would wrap around. */
    private long trips(long start, long bound, long step) {
        if (loop.ascending() ? step <= 0 : step >= 0) {
            return 0;
        }
        try {
            long last = Math.subtractExact(bound, loop.inclusive() ? 0 : Long.signum(step));
            long trips = Math.addExact(Math.floorDiv(Math.subtractExact(last, start), step), 1);
            long after = Math.addExact(start, Math.multiplyExact(trips, step));
            return loop.counter().type().equals(Type.LONG_TYPE) || after == (int) after ? Math.max(trips, 0) : 0;
        } catch (ArithmeticException wraps) {
            return 0;
        }
    }

    /** Tells whether it ran the trips. If not, the loop's own code does, and offers its inner loops in turn. */
    private boolean runOnHost(Iterations run, Workers.Range range) throws Throwable {
        Stop.check();
        Study study = study(run.inputs());
        if (study.nests() && run.trips() < Workers.CORES) {
            return false;
        }
        LongAdder nanos = new LongAdder();
        Workers.Range timed = (from, to) -> {
            long started = System.nanoTime();
            range.run(from, to);
            nanos.add(System.nanoTime() - started);
        };
        boolean isWorthwhile = run.trips() > 1
                && tripNanos * (double) run.trips() > WORTHWHILE_NANOS
                && tripNanos > WORTHWHILE_RATIO * preparationNanos;
        List<Runnable> undo = isWorthwhile ? prepare(study, run) : null;
        if (undo != null) {
            try {
                Workers.run(run.trips(), timed);
            } catch (Stop.Signal signal) {
                throw signal;
            } catch (Throwable thrownAgainInOrder) {
                undo.forEach(Runnable::run);
                return false;
            }
        } else if (isWorthwhile && study.nests()) {
            return false;
        } else {
            Workers.runInOrder(run.trips(), timed);
        }
        tripNanos = (double) nanos.sum() / (double) run.trips();
        double last = preparationNanos;
        preparationNanos = FADING * last;
        return true;
    }

    /** Returns what undoes the run, or null if it must be in order. */
    private @Nullable List<Runnable> prepare(Study study, Iterations run) {
        long started = System.nanoTime();
        List<Runnable> undo = new ArrayList<>();
        try {
            for (List<Access> accesses : study.contested()) {
                Footprint footprint = Footprint.ifIndependent(run, accesses);
                if (footprint == null) {
                    explain("it is a reduction, or the JVM device cannot prove that its iterations never meet");
                    return null;
                }
                footprint.save(undo);
            }
            return undo;
        } catch (OutOfMemoryError | IllegalStateException noRoomOrClosedArena) {
            return null;
        } finally {
            preparationNanos = (double) (System.nanoTime() - started) / (double) run.trips();
        }
    }
}
