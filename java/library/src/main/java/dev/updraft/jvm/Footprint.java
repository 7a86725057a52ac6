package dev.updraft.jvm;

import dev.updraft.engine.HostArrays;
import dev.updraft.jvm.Effects.Access;
import dev.updraft.jvm.Iterations.Index;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.Comparator;
import java.util.HashMap;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;
import uk.ac.manchester.tornado.api.types.arrays.TornadoNativeArray;

/** The objects on which one run of a loop makes its accesses of one kind, and whether its trips can meet there. */
final class Footprint {
    private static final long MANY_TRIPS = -1;

    private final Iterations run;
    private final List<Access> accesses;
    private final List<@Nullable Index> indices = new ArrayList<>();
    private final IdentityHashMap<Object, Use> uses = new IdentityHashMap<>();

    /** The positions of the accesses that are made on one object, and the one trip that makes them all, if any. */
    private static final class Use {
        final BitSet accesses = new BitSet();
        long trip;

        Use(long trip) {
            this.trip = trip;
        }
    }

    private Footprint(Iterations run, List<Access> accesses) {
        this.run = run;
        this.accesses = accesses;
    }

    /**
     * Proves that no trip uses what another writes.
     *
     * @param accesses all those of one kind, each with a place
     * @return null if there is no proof
     */
    static @Nullable Footprint ifIndependent(Iterations run, List<Access> accesses) {
        Footprint footprint = new Footprint(run, accesses);
        Map<Place, BitSet> byPlace = new HashMap<>();
        try {
            for (int k = 0; k < accesses.size(); k++) {
                footprint.indices.add(run.index(accesses.get(k).index()));
                byPlace.computeIfAbsent(accesses.get(k).place(), _ -> new BitSet())
                        .set(k);
            }
            if (!byPlace.keySet().stream().allMatch(Place::isVisible)) {
                return null;
            }
            byPlace.forEach(footprint::add);
            return footprint.tripsAreApart() && footprint.viewsAreApart() ? footprint : null;
        } catch (ArithmeticException farBeyondAnyArray) {
            return null;
        }
    }

    /** Rows such as {@code m[i]} are looked at one by one, since two of them may be the same array. */
    private void add(Place place, BitSet made) {
        IdentityHashMap<Polynomial, Index> known = new IdentityHashMap<>();
        for (Place step = place; step != null; ) {
            if (step instanceof Place.InArray(Place array, Polynomial polynomial)) {
                Index index = run.index(polynomial);
                if (polynomial != null && index != null && index.inner().isEmpty()) {
                    known.put(polynomial, index);
                }
                step = array;
            } else {
                step = step instanceof Place.InField field ? field.owner() : null;
            }
        }
        boolean moves = known.values().stream().anyMatch(index -> index.stride() != 0);
        for (long next = 0; next < (moves ? run.trips() : 1); next++) {
            long trip = next;
            long user = moves ? trip : MANY_TRIPS;
            Place.Indices values = polynomial -> {
                Index index = known.get(polynomial);
                return index == null ? null : index.constant() + index.stride() * trip;
            };
            place.forEach(run.inputs(), values, holder -> {
                Use use = uses.computeIfAbsent(holder, _ -> new Use(user));
                use.trip = use.trip == user ? user : MANY_TRIPS;
                use.accesses.or(made);
            });
        }
    }

    private boolean tripsAreApart() {
        return uses.values().stream()
                .filter(use -> use.trip == MANY_TRIPS)
                .map(use -> use.accesses)
                .distinct()
                .allMatch(made -> writesIn(made)
                        .allMatch(write ->
                                made.stream().allMatch(other -> run.areApart(indices.get(write), indices.get(other)))));
    }

    private IntStream writesIn(BitSet made) {
        return made.stream().filter(k -> accesses.get(k).write());
    }

    /** Two off-heap arrays may be views of the same memory. */
    private boolean viewsAreApart() {
        if (accesses.getFirst().kind() != Effects.Element.OFF_HEAP) {
            return true;
        }
        List<Map.Entry<Object, Use>> views = new ArrayList<>(uses.entrySet());
        if (!views.stream().allMatch(view -> view.getKey() instanceof TornadoNativeArray)) {
            return false;
        }
        views.sort(Comparator.comparingLong(
                view -> HostArrays.segment(view.getKey()).address()));
        long usedUpTo = 0;
        long writtenUpTo = 0;
        for (Map.Entry<Object, Use> view : views) {
            MemorySegment memory = HostArrays.segment(view.getKey());
            boolean written = writesIn(view.getValue().accesses).findAny().isPresent();
            if (memory.address() < (written ? usedUpTo : writtenUpTo)) {
                return false;
            }
            usedUpTo = Math.max(usedUpTo, memory.address() + memory.byteSize());
            writtenUpTo = written ? memory.address() + memory.byteSize() : writtenUpTo;
        }
        return true;
    }

    /** Saves all that the run may write, and adds what puts it back. */
    void save(List<Runnable> undo) {
        uses.forEach((holder, use) -> {
            long from = Long.MAX_VALUE;
            long to = Long.MIN_VALUE;
            for (int write : writesIn(use.accesses).toArray()) {
                Index index = indices.get(write);
                Iterations.Span span = index == null ? Iterations.Span.ANY : run.span(index);
                from = Math.min(from, span.least());
                to = Math.max(to, span.most() + 1);
            }
            if (from < to
                    && accesses.getFirst().kind() instanceof Member member
                    && member.field.getDeclaringClass().isInstance(holder)) {
                Object value = member.get(holder);
                undo.add(() -> member.set(holder, value));
            } else if (from < to && (holder.getClass().isArray() || HostArrays.isWritable(holder))) {
                int end = Math.clamp(to, 0, HostArrays.length(holder));
                int start = Math.clamp(from, 0, end);
                Object saved = HostArrays.copyOf(holder, start, end - start);
                undo.add(() -> HostArrays.copy(saved, 0, holder, start, end - start));
            }
        });
    }
}
