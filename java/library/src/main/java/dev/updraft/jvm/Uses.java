package dev.updraft.jvm;

import dev.updraft.engine.HostArrays;
import dev.updraft.jvm.Effects.Access;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.HashMap;
import java.util.HashSet;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import uk.ac.manchester.tornado.api.types.arrays.TornadoNativeArray;
import uk.ac.manchester.tornado.api.types.common.PrimitiveStorage;

/** The arrays that the tasks of a graph may use in its next execution. Those in static fields are left out. */
final class Uses {
    final Set<Object> used = HostArrays.identitySet();
    final Set<Object> written = HostArrays.identitySet();

    /** The arrays that are reached through a field or another array, static ones included. */
    final Set<Object> fixed = HostArrays.identitySet();

    /** The elements that reductions update, by array. */
    final IdentityHashMap<Object, BitSet> reduced = new IdentityHashMap<>();

    /** The operands of the tasks that may also read and write any other array that they can reach. */
    private final List<Object> unfollowed = new ArrayList<>();

    /** What the code that was followed writes. */
    private final Set<Object> plainlyWritten = HostArrays.identitySet();

    private boolean isIncomplete;
    private boolean seesIdentity;

    /**
     * Where one task finds its arrays.
     *
     * @param used for each place, whether its array is written
     * @param statics the places that start at a static field
     * @param reduced its {@code @Reduce} parameters
     * @param updates the writes in its parallel loops, or null if they are not all known
     * @param isIncomplete whether it may use others
     * @param seesIdentity whether it may tell an array from an equal one
     */
    record Places(
            Map<Place, Boolean> used,
            Set<Place> statics,
            List<Place> reduced,
            @Nullable List<Access> updates,
            boolean isIncomplete,
            boolean seesIdentity) {
        static Places of(Effects effects) {
            Map<Place, Boolean> used = new HashMap<>();
            Set<Place> statics = new HashSet<>();
            boolean isIncomplete = effects.has(Effects.Trait.UNKNOWN_CODE);
            for (Access access : effects.accesses()) {
                Place place = access.place();
                if (access.kind() instanceof Effects.Element kind && kind != Effects.Element.REFERENCE) {
                    isIncomplete |= place == null;
                    if (place != null && !place.isStatic()) {
                        used.merge(place, access.write(), Boolean::logicalOr);
                    } else if (place != null) {
                        statics.add(place);
                    }
                } else if (access.write()) {
                    // The next task's places would lead elsewhere by the time that it runs.
                    isIncomplete |= !(access.kind() instanceof Member member
                            && member.field.getType().isPrimitive());
                }
            }
            List<Place> reduced = effects.reduced.stream()
                    .map(Fact::place)
                    .filter(place -> place != null && !place.isStatic())
                    .toList();
            List<Access> updates = effects.accesses().stream()
                    .filter(access -> access.write() && effects.looped.contains(access))
                    .toList();
            boolean areKnown = !isIncomplete && effects.has(Effects.Trait.PARALLEL_LOOP);
            boolean seesIdentity = effects.has(Effects.Trait.IDENTITY) || effects.has(Effects.Trait.ESCAPES);
            return new Places(used, statics, reduced, areKnown ? updates : null, isIncomplete, seesIdentity);
        }
    }

    void add(Places places, Object[] operands) {
        places.used()
                .forEach((place, writes) -> place.forEach(operands, Place.Indices.ANY, array -> {
                    add(array, writes);
                    if (!(place instanceof Place.Operand)) {
                        fixed.add(array);
                    }
                    if (writes) {
                        plainlyWritten.add(array);
                    }
                }));
        seesIdentity |= places.seesIdentity();
        for (Place place : places.statics()) {
            if (place.isVisible()) {
                place.forEach(operands, Place.Indices.ANY, fixed::add);
            } else {
                seesIdentity = true;
            }
        }
        for (Place place : places.reduced()) {
            place.forEach(operands, Place.Indices.ANY, array -> {
                if (HostArrays.isArray(array)) {
                    addReduction(array, places.updates(), operands);
                }
            });
        }
        if (places.isIncomplete()) {
            addUnknown(operands);
        }
    }

    @SuppressWarnings("ReferenceEquality") // Arrays are known by identity.
    private void addReduction(Object array, @Nullable List<Access> updates, Object[] operands) {
        BitSet elements = reduced.computeIfAbsent(array, _ -> new BitSet());
        int length = HostArrays.length(array);
        if (updates == null) {
            elements.set(0, length);
            return;
        }
        for (Access update : updates) {
            Place place = update.place();
            if (place != null && place.isVisible()) {
                place.forEach(operands, Place.Indices.ANY, holder -> {
                    if (holder == array) {
                        Iterations.Span span = Iterations.spanInCall(update.index(), operands);
                        int end = Math.clamp(span.most() + 1, 0, length);
                        elements.set(Math.clamp(span.least(), 0, end), end);
                    }
                });
            }
        }
    }

    /** Adds a task that may do anything. Objects may lead to a whole heap, so only arrays and their wrappers count. */
    void addUnknown(Object[] operands) {
        isIncomplete = true;
        Stream.of(operands).filter(Objects::nonNull).forEach(unfollowed::add);
        for (Object operand : operands) {
            if (operand != null
                    && (operand.getClass().isArray()
                            || operand instanceof TornadoNativeArray
                            || operand instanceof PrimitiveStorage)) {
                ObjectGraph.arraysIn(operand).forEach(array -> add(array, true));
            }
        }
    }

    /** Adds those of some arrays that a task may use unseen. It may also write what other tasks only read. */
    void addUnseen(Set<Object> arrays) {
        if (isIncomplete) {
            written.addAll(used);
            Set<Object> missing = HostArrays.identitySet(arrays);
            missing.removeIf(used::contains);
            ObjectGraph.find(missing::contains, missing.size(), unfollowed.toArray())
                    .forEach(array -> add(array, true));
        }
    }

    /** Tells whether a task could notice that it was given a copy of an array. */
    boolean mayTellCopies() {
        return isIncomplete || seesIdentity;
    }

    /** Says that the tasks must be given the host's own arrays. */
    void needOwnArrays() {
        seesIdentity = true;
    }

    /** Tells whether the tasks, which have run, wrote an array. Where that is in doubt, only a change counts. */
    boolean isWritten(Object array, @Nullable Object before) {
        return written.contains(array)
                && (plainlyWritten.contains(array) || before == null || !HostArrays.areEqual(array, before));
    }

    /** No one can change read-only memory, so it needs no copy. */
    void add(Object array, boolean writes) {
        if (HostArrays.isWritable(array)) {
            used.add(array);
            if (writes) {
                written.add(array);
            }
        }
    }
}
